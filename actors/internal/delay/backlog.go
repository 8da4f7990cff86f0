package delay

import (
	"hash/crc32"

	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/messages"
)

// LineOf gives the line in which a workflow waits to be woken. Those with the same keys of limits and rates share one. It is
// a short hash, so that a key for each workflow cannot make millions of lines.
func LineOf(spec *messages.Workflow) uint16 {
	var sum uint32
	for _, rule := range limits.RulesOfAll(spec, 0) {
		sum += crc32.ChecksumIEEE([]byte(rule.Name))
	}
	return uint16(sum)
}

// Backlog holds the ids of the workflows that are due and have yet to be woken. Its lines take turns, since all that is in one
// may be stuck at a limit which does not concern the others. The zero value is empty.
type Backlog struct {
	lines map[uint16][]int64
	// turns lists the lines that are not empty, the next first.
	turns []uint16
}

// IsEmpty reports whether there is nothing to take.
func (b *Backlog) IsEmpty() bool { return len(b.turns) == 0 }

// Add puts a workflow at the end of its line.
func (b *Backlog) Add(line uint16, id int64) {
	if b.lines == nil {
		b.lines = map[uint16][]int64{}
	}
	if b.lines[line] == nil {
		b.turns = append(b.turns, line)
	}
	b.lines[line] = append(b.lines[line], id)
}

// Take gives the first workflow of the line whose turn it is. The backlog must not be empty.
func (b *Backlog) Take() (id int64) {
	line := b.turns[0]
	b.turns = b.turns[1:]
	ids := b.lines[line]
	if len(ids) == 1 {
		delete(b.lines, line)
	} else {
		b.lines[line] = ids[1:]
		b.turns = append(b.turns, line)
	}
	return ids[0]
}
