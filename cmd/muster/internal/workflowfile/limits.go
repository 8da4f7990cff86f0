package workflowfile

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

func (d *decoder) limits(f field) (limits []*messages.Limit) {
	for _, entry := range byKey(d.mapping(f, "a mapping, like {database: 4}")) {
		count := d.integer(entry, 0)
		if count == 0 {
			d.failType(entry, "a whole number, 1 or more")
		}
		limits = append(limits, &messages.Limit{Key: entry.key, Count: count})
	}
	return limits
}

func (d *decoder) rates(f field) (rates []*messages.Rate) {
	for _, entry := range byKey(d.mapping(f, "a mapping, like {api: 10/s}")) {
		count, per, err := units.ParseRate(d.scalar(entry, "a rate, like 10/s"))
		d.check(entry, err)
		rates = append(rates, &messages.Rate{Key: entry.key, Count: count, Per: durationpb.New(per)})
	}
	return rates
}

// byKey sorts the entries of a mapping, whose order must not make two workflows differ.
func byKey(entries []field) []field {
	slices.SortFunc(entries, func(a, b field) int { return cmp.Compare(a.key, b.key) })
	return entries
}
