package commit

import "slices"

// groupBytes is the size at which no more changes are added to a commit. A single change may be larger, since changes
// are never split.
const groupBytes = 8 << 20

// Queue holds the changes that wait for a commit, in order. The zero value is empty and ready to use.
//
// A commit waits only for the Latches of the changes that were there when it could first have started. Changes that come
// during that wait join the commit but do not prolong the wait, so a steady stream of Latches cannot starve commits.
type Queue[C any] struct {
	changes []C
	sizes   []int
	// latches has the Latches of the changes that came after the present wait began, and awaited those that it is for.
	latches, awaited []*Latch
	waiting          bool
}

// Add queues a change of so many bytes. Its latch may be nil.
func (q *Queue[C]) Add(change C, size int, latch *Latch) {
	q.changes = append(q.changes, change)
	q.sizes = append(q.sizes, size)
	if latch != nil {
		q.latches = append(q.latches, latch)
	}
}

// Next is called when a commit could start. It removes and returns the changes for that commit. It returns none if
// the queue is empty or [Queue.Latched].
func (q *Queue[C]) Next() []C {
	if len(q.changes) == 0 {
		return nil
	}
	if !q.waiting {
		q.waiting = true
		q.awaited = q.latches
		q.latches = nil
	}
	for len(q.awaited) > 0 && !q.awaited[0].Lasts() {
		q.awaited = q.awaited[1:]
	}
	if q.Latched() {
		return nil
	}
	return q.take()
}

func (q *Queue[C]) take() []C {
	taken := 0
	for size := 0; taken < len(q.changes) && size < groupBytes; taken++ {
		size += q.sizes[taken]
	}
	group := slices.Clone(q.changes[:taken])
	q.changes = slices.Delete(q.changes, 0, taken)
	q.sizes = slices.Delete(q.sizes, 0, taken)
	q.waiting = false
	if len(q.changes) == 0 {
		q.latches = nil
	}
	return group
}

// Latched reports whether the last call of [Queue.Next] found that the commit must wait for a Latch.
func (q *Queue[C]) Latched() bool { return len(q.awaited) > 0 }

// StopWaiting lets the next commit start whatever Latches last.
func (q *Queue[C]) StopWaiting() { q.awaited = nil }
