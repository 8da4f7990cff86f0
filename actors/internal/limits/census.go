package limits

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// used counts the places that are taken at this time. It changes nothing, so that a read cannot affect placement.
func (g *gate) used(now time.Time) int64 {
	used := g.taken + g.window.total
	for _, entry := range g.window.entries {
		if entry.at.After(now.Add(-g.Per)) {
			break
		}
		used -= entry.count
	}
	return int64(used)
}

// Budget hands out the free places of gates on paper, to find out how many jobs could start.
type Budget map[*gate]int64

// Spend gives how many of these jobs would pass all the gates, and takes their places out of the budget.
func (b Budget) Spend(now time.Time, gates Gates, jobs int64) int64 {
	for _, g := range gates {
		if _, known := b[g]; !known {
			b[g] = max(0, int64(g.Count)-g.used(now))
		}
		jobs = min(jobs, b[g])
	}
	for _, g := range gates {
		b[g] -= jobs
	}
	return jobs
}

// Waiting counts the jobs that have yet to pass each gate.
type Waiting map[*gate]int64

// Add counts jobs at each of the gates.
func (w Waiting) Add(gates Gates, jobs int64) {
	for _, g := range gates {
		w[g] += jobs
	}
}

// pageToken sorts as the keys are listed. A key holds no control character.
func (g *gate) pageToken() string { return g.Name + "\n" + g.Kind() }

// List gives a page of the keys that jobs count against or wait for. A limit comes before the rate of the same name.
func (t *Table) List(now time.Time, waiting Waiting, pageToken string, size int) *messages.ListLimitsResponse {
	gates := slices.DeleteFunc(slices.Collect(maps.Values(t.gates)), func(g *gate) bool {
		return g.pageToken() < pageToken || g.used(now)+waiting[g] == 0
	})
	slices.SortFunc(gates, func(a, b *gate) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind(), b.Kind())) })
	response := &messages.ListLimitsResponse{}
	if len(gates) > size {
		response.NextPageToken = gates[size].pageToken()
		gates = gates[:size]
	}
	for _, g := range gates {
		status := &messages.LimitStatus{Key: g.Name, Count: int32(g.Count), Used: g.used(now), Waiting: waiting[g]}
		if g.Rate {
			status.Per = durationpb.New(g.Per)
		}
		response.Limits = append(response.Limits, status)
	}
	return response
}
