package terminal

import (
	"bufio"
	"io"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// tableBlock is how many rows are aligned at a time, so that a table of any length streams.
const tableBlock = 1000

// Table writes rows in aligned columns. Cells are passed through [Text], and an empty one is a dash.
type Table struct {
	out    *bufio.Writer
	rows   [][]string
	widths []int
}

// NewTable starts a table. Nothing need be written until [Table.Flush].
func NewTable(out io.Writer, header ...string) *Table {
	table := &Table{out: bufio.NewWriter(out), widths: make([]int, len(header))}
	table.add(header)
	return table
}

// Row adds a row with as many cells as the header.
func (t *Table) Row(cells ...string) error {
	t.add(cells)
	if len(t.rows) < tableBlock {
		return nil
	}
	return t.Flush()
}

func (t *Table) add(cells []string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Text(cell)
		if cell == "" {
			row[i] = "-"
		}
		t.widths[i] = max(t.widths[i], displaywidth.String(row[i]))
	}
	t.rows = append(t.rows, row)
}

// Flush writes the rows so far.
func (t *Table) Flush() error {
	for _, row := range t.rows {
		for i, cell := range row[:len(row)-1] {
			row[i] += strings.Repeat(" ", t.widths[i]-displaywidth.String(cell))
		}
		if _, err := t.out.WriteString(strings.Join(row, "  ") + "\n"); err != nil {
			return err
		}
	}
	t.rows = t.rows[:0]
	return t.out.Flush()
}
