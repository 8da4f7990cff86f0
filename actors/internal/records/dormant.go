package records

import (
	"encoding/binary"
	"time"
)

// Dormant is a workflow that waits for its start time without actors. It has two keys in place of [Live], so that a new
// leader does not come across it: one by its id, and one by its time.
type Dormant struct {
	ID    int64
	Start time.Time
	// Jobs is how many jobs it has. They all wait.
	Jobs int64
	// Line is where it waits to be woken once it is due. [DormantOf] leaves it out.
	Line uint16
}

// DormantKey is the key by which a dormant workflow is found from its id.
func DormantKey(id int64) Key { return key('z').id(id) }

func allStarts() Key { return key('y') }

func (d Dormant) startKey() Key { return allStarts().id(d.Start.UnixNano()).id(d.ID) }

// Before orders dormant workflows as [EachDormant] visits them.
func (d Dormant) Before(other Dormant) bool {
	return d.Start.Before(other.Start) || d.Start.Equal(other.Start) && d.ID < other.ID
}

// PutDormant notes that a new workflow is dormant.
func (w *Writes) PutDormant(d Dormant) {
	w.Set(DormantKey(d.ID), binary.AppendVarint(binary.AppendVarint(nil, d.Start.UnixNano()), d.Jobs))
	w.Set(d.startKey(), binary.AppendUvarint(binary.AppendVarint(nil, d.Jobs), uint64(d.Line)))
}

// Wake makes a dormant workflow a live one.
func (w *Writes) Wake(d Dormant) {
	w.Delete(DormantKey(d.ID))
	w.Delete(d.startKey())
	w.Set(Live(d.ID), nil)
}

// DormantOf reports false unless the workflow is dormant.
func DormantOf(view View, id int64) (Dormant, bool) {
	value := view.Get(DormantKey(id))
	start, size := binary.Varint(value)
	if size <= 0 {
		return Dormant{}, false
	}
	jobs, _ := binary.Varint(value[size:])
	return Dormant{ID: id, Start: time.Unix(0, start), Jobs: jobs}, true
}

// EachDormant visits the dormant workflows that are not before from, the earliest first, while visit returns true.
func EachDormant(view View, from Dormant, visit func(Dormant) bool) {
	first := allStarts()
	if !from.Start.IsZero() {
		first = from.startKey()
	}
	view.Scan(first, allStarts().End(), func(key, value []byte) bool {
		jobs, size := binary.Varint(value)
		line, _ := binary.Uvarint(value[max(0, size):])
		return visit(Dormant{LastID(key), time.Unix(0, LastID(key[:len(key)-8])), jobs, uint16(line)})
	})
}
