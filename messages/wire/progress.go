package wire

import (
	"strings"
	"sync"

	"github.com/muster/muster/messages"
)

// ProgressCell holds what a running function last said of itself, until its worker's next heartbeat reads it. The zero value
// is empty, and any goroutine may use it.
type ProgressCell struct {
	mu          sync.Mutex
	set         bool
	done, total int64
	note        string
}

// SetProgress replaces what the cell holds. It allocates nothing, since functions call it in their inner loops.
func (c *ProgressCell) SetProgress(done, total int64, note string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set = true
	c.done, c.total, c.note = done, total, note
}

// Progress gives what the cell holds, within the limits, or nil if it is empty.
func (c *ProgressCell) Progress() *messages.Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.set {
		return nil
	}
	return BoundedProgress(c.done, c.total, c.note)
}

// BoundedProgress makes a progress that has no negative number, and whose note is valid UTF-8 within its limit.
func BoundedProgress(done, total int64, note string) *messages.Progress {
	note = note[:min(len(note), messages.MaxProgressNote)]
	return &messages.Progress{Done: max(0, done), Total: max(0, total), Note: strings.ToValidUTF8(note, "")}
}
