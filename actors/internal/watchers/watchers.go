// Package watchers tells those who watch workflows which of them have changed. The actors give notice after each
// commit, and the watchers then read the store for themselves. A notice costs in proportion to the watchers that want
// it, however many others wait.
package watchers

import (
	"sync"
	"time"
)

// progressPace is the time for which changes are collected for a watcher that wants [Progress].
const progressPace = 50 * time.Millisecond

// Interest says which changes a watcher wants to hear of. Every watcher hears of an end at once.
type Interest int

const (
	// Ends is only the end of a workflow.
	Ends Interest = iota
	// Progress is every change, a moment later, so that a burst of changes wakes the watcher once.
	Progress
	// Changes is every change, at once.
	Changes
)

// Clock calls fire once d has passed, unless stop is called first.
type Clock interface {
	After(d time.Duration, fire func()) (stop func())
}

// Registry holds the watchers of one term of leadership. It is safe for concurrent use, and no method blocks.
type Registry struct {
	clock Clock

	mu      sync.Mutex
	entries map[topic][]*entry
	// closed is why no more notices will come, or nil.
	closed error
}

// topic keeps the watchers that want only a workflow's end apart, so that its other changes need not visit them.
type topic struct {
	workflow int64
	endsOnly bool
}

// entry says that one watcher follows one workflow.
type entry struct {
	watcher *Watcher
	// place is the entry's index among those of its topic.
	place int
	// due says that the workflow is in the watcher's list of changed ones.
	due bool
}

// NewRegistry makes a registry with no watchers.
func NewRegistry(clock Clock) *Registry {
	return &Registry{clock: clock, entries: map[topic][]*entry{}}
}

// Changed gives notice that a change of the workflow has been committed, and whether that ended it.
func (r *Registry) Changed(workflow int64, ended bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries[topic{workflow, false}] {
		e.notify(workflow, ended)
	}
	if ended {
		for _, e := range r.entries[topic{workflow, true}] {
			e.notify(workflow, true)
		}
	}
}

// WakeAll gives notice that any workflow may have changed or ended. It is for after a rebuild of the actors, which can
// end workflows itself and loses the notices that were on their way.
func (r *Registry) WakeAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notifyAll()
}

// Close makes every wait, now or later, fail with the cause.
func (r *Registry) Close(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = cause
	r.notifyAll()
}

// notifyAll may go in the map's order, because [Watcher.Next] sorts what it gives.
func (r *Registry) notifyAll() {
	for topic, entries := range r.entries {
		for _, e := range entries {
			e.notify(topic.workflow, true)
		}
	}
}

func (e *entry) notify(workflow int64, urgent bool) {
	w := e.watcher
	if !e.due {
		e.due = true
		w.changed = append(w.changed, workflow)
	}
	if urgent || w.interest == Changes {
		w.wake()
	} else {
		w.wakeLater()
	}
}
