package workflowfile

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// grid gives a source with one named column for each key, in the order written. A step's items are the product of its sources.
func (d *decoder) grid(f field) (sources []*messages.Source) {
	const example = "{lr: [0.1, 0.01], seed: 1-5}"
	columns := d.mapping(f, "a mapping of names to lists or ranges, like "+example)
	if len(columns) == 0 {
		d.failAt(f.line, "grid is empty; give it columns, like %s", example)
	}
	for _, column := range columns {
		if name := strings.TrimSpace(column.key); strings.ContainsAny(name, "{}") || strings.Trim(name, "0123456789") == "" {
			d.failAt(column.line, "%.60q cannot be a placeholder; name the column with a word, as in %s", column.key, example)
		}
		source := d.gridValues(column)
		if d.err != nil {
			return nil
		}
		source.Columns = []string{column.key}
		sources = append(sources, source)
	}
	return sources
}

func (d *decoder) gridValues(column field) *messages.Source {
	const want = "a list like [a, b], or a range like 1-5"
	if column.Kind != yaml.ScalarNode {
		source := d.itemList(column, want)
		if len(source.Values) == 0 {
			d.failAt(column.line, "%s has no values, which would leave the grid with no jobs; give it some, or remove it", column.key)
		}
		return source
	}
	source, err := items.Array(d.scalar(column, want))
	if err != nil {
		d.failAt(column.line, "%s must be %s (%w); for this one value, write [%.60s]", column.key, want, err, column.Value)
	}
	return source
}
