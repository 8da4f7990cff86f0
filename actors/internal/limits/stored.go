package limits

import (
	"time"

	"github.com/muster/muster/messages/wire"
)

// Window is the state of a rate, as it is stored. Record is nil if nothing is left to remember.
type Window struct {
	Name   string
	Record *wire.WindowRecord
}

func (t *Table) save(g *gate) {
	if !g.unsaved {
		g.unsaved = true
		t.unsaved = append(t.unsaved, g)
	}
}

// Unsaved gives the windows that have changed since it was last called. They must be committed no later than the grants
// that were made meanwhile, and [Table.Advance] must have come after the last [Table.Started].
func (t *Table) Unsaved() (windows []Window) {
	for _, g := range t.unsaved {
		g.unsaved = false
		windows = append(windows, Window{g.Name, g.record(t.now)})
	}
	clear(t.unsaved)
	t.unsaved = t.unsaved[:0]
	return windows
}

func (g *gate) record(now time.Time) *wire.WindowRecord {
	if g.window.total+len(g.undated) == 0 {
		return nil
	}
	entries := g.window.entries
	record := &wire.WindowRecord{
		PerNanos: int64(g.Per), GapNanos: make([]int64, len(entries)), Counts: make([]int32, len(entries)),
		AttemptGaps: make([]uint64, len(g.undated)),
	}
	var lastTime int64
	for i, entry := range entries {
		// Going by the age keeps a jump of the wall clock since the start out of the record.
		at := now.Add(entry.at.Sub(now)).UnixNano()
		record.GapNanos[i], record.Counts[i] = at-lastTime, int32(entry.count)
		lastTime = at
	}
	var lastAttempt uint64
	for i, attempt := range g.undated {
		record.AttemptGaps[i] = attempt - lastAttempt
		lastAttempt = attempt
	}
	return record
}

// Restore brings back a stored window. It must come before any grant. An undated attempt that is no longer placed may have
// started at any time up to now.
func (t *Table) Restore(stored Window, now time.Time, isPlaced func(attempt uint64) bool) {
	record := stored.Record
	g := t.gateFor(Rule{Key: Key{stored.Name, true}, Per: time.Duration(record.PerNanos)})
	var unixNano int64
	for i := range min(len(record.GapNanos), len(record.Counts)) {
		unixNano += record.GapNanos[i]
		// The clock of the leader that wrote this may have been ahead, and no start lies in the future.
		age := max(0, now.Sub(time.Unix(0, unixNano)))
		g.window.entries = append(g.window.entries, starts{now.Add(-age), int(record.Counts[i])})
		g.window.total += int(record.Counts[i])
	}
	var attempt uint64
	for _, gap := range record.AttemptGaps {
		attempt += gap
		g.taken++
		if isPlaced(attempt) {
			g.undated = append(g.undated, attempt)
		} else {
			t.reported = append(t.reported, report{gate: g})
		}
	}
	t.unsettle(g)
}
