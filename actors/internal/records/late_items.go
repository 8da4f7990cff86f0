package records

import (
	"bytes"
	"slices"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages/wire"
)

// CountLateItems counts the items of a step with each.from. The key of a table's piece holds its last row.
func CountLateItems(view View, workflow int64, step *plan.Step) (count int64, err error) {
	table, err := lateItemsTable(view, workflow, step)
	if err != nil {
		return 0, err
	}
	view.Scan(piece(table, 0), Table(table).End(), func(key, _ []byte) bool {
		count = LastID(key) + 1
		return true
	})
	return count, nil
}

// WithTable gives a view in which a table from [FromItems] can be read before it is committed.
func WithTable(view View, table Writes) View {
	if len(table) == 0 {
		return view
	}
	first := table[0].Key
	return viewWithTable{View: view, prefix: first[:len(first)-rowBytes], pieces: table}
}

// rowBytes is the length of the row's number at the end of a piece's key.
const rowBytes = 8

type viewWithTable struct {
	View
	prefix Key
	// pieces is in the order of the keys.
	pieces Writes
}

func (v viewWithTable) Scan(from, to []byte, visit func(key, value []byte) bool) {
	if !bytes.HasPrefix(from, v.prefix) {
		v.View.Scan(from, to, visit)
		return
	}
	first, _ := slices.BinarySearchFunc(v.pieces, from, func(piece *wire.Write, key []byte) int { return bytes.Compare(piece.Key, key) })
	for _, piece := range v.pieces[first:] {
		if bytes.Compare(piece.Key, to) >= 0 || !visit(piece.Key, piece.Value) {
			return
		}
	}
}

// FirstTableLength counts the pieces at the start of a list that belong to one table.
func FirstTableLength(pieces Writes) int {
	first := pieces[0].Key
	prefix := first[:len(first)-rowBytes]
	if end := slices.IndexFunc(pieces, func(piece *wire.Write) bool { return !bytes.HasPrefix(piece.Key, prefix) }); end >= 0 {
		return end
	}
	return len(pieces)
}
