package results

import (
	"slices"

	"github.com/muster/muster/cmd/muster/internal/report"
)

const (
	// maxFields is the most fields that get columns. An object that is keyed by its data would otherwise add some with every job.
	maxFields = 1000
	// maxFieldName is the longest name of a field that gets one, in bytes.
	maxFieldName = 1000
	// fieldPrefix goes before the name of a field that another column has.
	fieldPrefix = "stdout_"
)

// columns numbers the fields of all jobs, in the order in which they were first seen.
type columns struct {
	names   []string
	numbers map[string]int
}

// cell is the text in a field's column. Its fields are exported for gob.
type cell struct {
	Column int
	Text   string
}

// place gives the fields their columns, and counts those for which there is none.
func (c *columns) place(fields []field) (cells []cell, leftOut int) {
	for _, f := range fields {
		number, known := c.numbers[f.name]
		if !known && (len(c.names) == maxFields || len(f.name) > maxFieldName) {
			leftOut++
			continue
		}
		if !known {
			number = len(c.names)
			c.numbers[f.name] = number
			c.names = append(c.names, f.name)
		}
		cells = append(cells, cell{number, f.text})
	}
	return cells, leftOut
}

// titles gives the titles of the fields, of the output and of the note. The other columns keep the titles that they
// have in a table without these.
func (c *columns) titles(others []string) []string {
	taken := report.Titles{"": true}
	taken.Take(others...)
	own := []string{taken.Claim("stdout", "job_"), taken.Claim("stdout_note", "job_")}
	titles := make([]string, len(c.names))
	// The free names go first, so that a field which has to give way cannot push another from its own name.
	for i, name := range c.names {
		if !taken.Has(name) {
			titles[i] = taken.Claim(name, fieldPrefix)
		}
	}
	for i, name := range c.names {
		if titles[i] == "" {
			titles[i] = taken.Claim(name, fieldPrefix)
		}
	}
	return slices.Concat(titles, own)
}
