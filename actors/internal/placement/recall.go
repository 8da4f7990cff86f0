package placement

import (
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
)

// Jobs that were sent ahead are recalled when other work should go before them, or when they would start sooner
// elsewhere. A lost recall need not be repeated, because the worker itself gives back any such job that has waited too
// long or whose link has closed.
const (
	// A review looks at every slot in which jobs wait. After it the next must wait for reviewPause, and for reviewCost
	// for each thing that it looked at, so that reviews take a small share of the time in a pool of any size.
	reviewPause = 10 * time.Millisecond
	reviewCost  = 2 * time.Microsecond
	// A slot that will be through its jobs within recallWorth keeps them, since moving them would take as long.
	recallWorth = 20 * time.Millisecond
)

// review is one look for jobs to recall.
type review struct {
	pool *Pool
	now  time.Time
	// roomFor remembers, by a step's class, whether some worker could start such a job now.
	roomFor map[plan.Kind]bool
	recalls []int64
	looks   int
	// again says that jobs were left in a slot that may yet prove too slow to keep them.
	again bool
}

// recall adds the recalls to a pass, or has it ask for another pass when they are due.
func (p *Pool) recall(now time.Time, pass *Pass) {
	a := &p.ahead
	if len(a.crowded) == 0 {
		return
	}
	if now.Before(a.nextReview) {
		pass.wakeBy(a.nextReview)
		return
	}
	r := review{pool: p, now: now, roomFor: map[plan.Kind]bool{}}
	for _, member := range a.crowded {
		r.lookAt(member.slot)
	}
	slices.Sort(r.recalls)
	pass.Recalls = slices.Compact(r.recalls)
	a.nextReview = now.Add(reviewPause + time.Duration(r.looks)*reviewCost)
	if r.again {
		pass.wakeBy(a.nextReview)
	}
}

func (r *review) lookAt(s *slot) {
	p, w := r.pool, s.worker
	r.looks += len(s.bookings)
	if !w.Linked {
		return
	}
	all := !w.open() || w.held != nil || p.gangWaits()
	slow := time.Duration(s.attempts)*s.pace+r.now.Sub(s.movedAt) >= recallWorth
	next := p.successorIn(r.now, s)
	// The first booking is included, because the jobs of different workflows may reach the worker in another order.
	for _, b := range s.bookings {
		if b.live == 0 || !b.ahead || b.recalled {
			continue
		}
		switch {
		case all || p.yields(b, next):
		case s.stalled(r.now) && b.live == b.step.attempts:
			// On a busy pool there is never room elsewhere, but these jobs can wait in a slot that moves. A step with more
			// jobs placed is left to the worker, because a recall would take those back too.
		case !r.roomElsewhere(b.step):
			continue
		case !slow:
			r.again = true
			continue
		}
		b.recalled = true
		r.recalls = append(r.recalls, b.step.flow.id)
	}
}

// yields reports whether jobs that were sent ahead should make way for the job that would get their slot now.
func (p *Pool) yields(b *booking, next successor) bool {
	if next.entry == nil {
		return false
	}
	f, rival := b.step.flow, next.entry.step.flow
	switch {
	case rival == f:
		// Checks and quick jobs make their followers ready, which are more urgent. Recalling them for that would take longer
		// than they do.
		return !b.onlyCheck && !b.step.sharesItemsWith(next.entry.step) && urgency(next.entry.Step, b.step.Step) < 0
	case next.pace > 0:
		// It will be sent ahead itself, and wait for no more than the work that one slot may hold.
		return false
	case p.settings.FIFO:
		return rival.minor < b.since
	}
	return rival.holdsLessThan(f)
}

// roomElsewhere reports whether a job of the step could start now if it were in the queue.
func (r *review) roomElsewhere(st *step) bool {
	if st.saturated() {
		return false
	}
	found, known := r.roomFor[st.Kind()]
	if !known {
		r.looks += len(r.pool.roster)
		found = slices.ContainsFunc(r.pool.roster, func(w *worker) bool {
			return w.held == nil && w.alone == 0 && w.fit(st.Candidates, &w.used) >= 0 && r.pool.available(w)
		})
		r.roomFor[st.Kind()] = found
	}
	return found
}
