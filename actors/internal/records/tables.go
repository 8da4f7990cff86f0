package records

import (
	"cmp"
	"strconv"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages/wire"
)

// A table is stored in small pieces, because reading one job's item means reading its whole piece.
const (
	pieceRows  = 256
	pieceBytes = 32 << 10
)

// PutRows writes rows of a table, the first of them being row first.
func (w *Writes) PutRows(table string, first int64, width int, values []string) {
	for len(values) > 0 {
		rows, size := 0, 0
		for ; rows*width < len(values) && rows < pieceRows && size < pieceBytes; rows++ {
			for _, value := range values[rows*width:][:width] {
				size += len(value)
			}
		}
		w.Put(piece(table, first+int64(rows)-1), &wire.RowsRecord{FirstRow: first, Values: values[:rows*width]})
		first, values = first+int64(rows), values[rows*width:]
	}
}

// EachRows visits the values of a table piece by piece, until visit fails.
func EachRows(view View, table string, visit func(values []string) error) error {
	var failure error
	err := Scan(view, Table(table), Table(table).End(), func(_ []byte, rows *wire.RowsRecord) bool {
		failure = visit(rows.Values)
		return failure == nil
	})
	return cmp.Or(err, failure)
}

// Items finds the items of jobs. It keeps the last piece that it read of a few tables, since jobs
// mostly come in order. The zero value is ready to use.
type Items struct {
	pieces map[string]*wire.RowsRecord
}

// Of gives the values of a job's items.
func (c *Items) Of(view View, workflow int64, step *plan.Step, index int64) ([]string, error) {
	return c.Into(nil, view, workflow, step, index)
}

// Into is [Items.Of], but may overwrite a slice that it gave before.
func (c *Items) Into(spare []string, view View, workflow int64, step *plan.Step, index int64) ([]string, error) {
	if step.HasLateItems() {
		table, err := lateItemsTable(view, workflow, step.Origin())
		if err != nil {
			return nil, err
		}
		values, err := c.lines(view, table, (index-1)*step.ItemsPerJob(), step.ItemsPerJob())
		if err != nil {
			return nil, err
		}
		return values, step.Adopt(values)
	}
	return step.ItemInto(spare, index, func(upload string, row int64, width int) ([]string, error) {
		return c.row(view, upload, row, width)
	})
}

// lateItemsTable names the table of a step with each.from. Each time that the step is redone it gets another, so that no
// reader can mistake a piece that it has kept for one of the new items.
func lateItemsTable(view View, workflow int64, step *plan.Step) (string, error) {
	table := FromTable(workflow, step.Number)
	if !step.Repeatable {
		return table, nil
	}
	record, err := Get[wire.StepRecord](view, Step(workflow, step.Number))
	if record.GetRedoneIn() > 0 {
		table += strconv.Itoa(int(record.RedoneIn))
	}
	return table, err
}

// lines returns count rows of a table with one column, or fewer if the table ends sooner. It is an error if the
// first row is missing.
func (c *Items) lines(view View, table string, first, count int64) ([]string, error) {
	var lines []string
	for row := first; row < first+count; row++ {
		values, err := c.row(view, table, row, 1)
		if err != nil && row > first && endsBefore(view, table, row) {
			break
		}
		if err != nil {
			return nil, err
		}
		lines = append(lines, values...)
	}
	return lines, nil
}

// endsBefore reports whether a table ends before the given row. A piece's key holds its last row, so it is
// enough to look for a key at or after that row.
func endsBefore(view View, table string, row int64) bool {
	ends := true
	view.Scan(piece(table, row), Table(table).End(), func(_, _ []byte) bool {
		ends = false
		return false
	})
	return ends
}

func (c *Items) row(view View, table string, row int64, width int) ([]string, error) {
	holds := func(rows *wire.RowsRecord) bool {
		return rows != nil && row >= rows.FirstRow && row < rows.FirstRow+int64(len(rows.Values)/width)
	}
	rows := c.pieces[table]
	if !holds(rows) {
		err := Scan(view, piece(table, row), Table(table).End(), func(_ []byte, found *wire.RowsRecord) bool {
			rows = found
			return false
		})
		if err != nil {
			return nil, err
		}
		if !holds(rows) {
			return nil, Damaged(piece(table, row), "a piece of the list of items is missing")
		}
		const tables = 4
		if c.pieces == nil || c.pieces[table] == nil && len(c.pieces) == tables {
			c.pieces = map[string]*wire.RowsRecord{}
		}
		c.pieces[table] = rows
	}
	return rows.Values[int(row-rows.FirstRow)*width:][:width:width], nil
}
