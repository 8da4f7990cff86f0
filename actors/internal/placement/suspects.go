package placement

import (
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
)

// A suspect is a job that has lost so many workers that it may be what kills them. A loss is proof only if nothing else ran
// there, but finding out must not stop the other work. So a suspect asks for less the longer that it has waited:
//
//  1. For aloneSpan it waits for an empty worker, which it then has to itself for aloneSpan.
//  2. If it has lost workers in company since it became a suspect, it waits for a worker that runs no other suspect. That
//     holds up no other job, so it can last twice as long after each such loss. In the end a killer and the neighbours
//     that it has made suspects therefore run one after another, however long they take.
//  3. It goes wherever there is room.
const (
	aloneSpan     = 10 * time.Second
	suspectReview = time.Second
)

// suspects is the suspects that wait for something special, or have a worker to themselves.
type suspects struct {
	waiting []*entry
	alone   []*slot
	// reviewed is zero while there are none.
	reviewed time.Time
}

// suspicion is an entry's part of that.
type suspicion struct {
	suspect bool
	// apart says that it is at the second stage.
	apart bool
	// waited leaves out the time in which no worker could have run it.
	waited time.Duration
}

func (p *Pool) noteSuspect(e *entry) {
	if e.Alone {
		e.suspect = true
		p.suspects.waiting = append(p.suspects.waiting, e)
	}
}

func (s *slot) markSuspect() {
	s.suspect = true
	s.worker.suspects++
}

// keepsApart reports whether the class waits for the suspects on the worker to end.
func (w *worker) keepsApart(c *class) bool { return c.apart && w.suspects > 0 }

// reviewSuspects moves the suspects on to their next stages, when that is due.
func (p *Pool) reviewSuspects(now time.Time) {
	all := &p.suspects
	if all.reviewed.IsZero() {
		all.reviewed = now
	}
	if elapsed := now.Sub(all.reviewed); elapsed >= suspectReview {
		// After a longer gap the leader has been paused, and some of the suspects may have only just come.
		elapsed = min(elapsed, 2*suspectReview)
		all.reviewed = now
		all.alone = slices.DeleteFunc(all.alone, func(s *slot) bool { return p.ageAlone(s, elapsed) })
		hasWorker := map[plan.Kind]bool{}
		all.waiting = slices.DeleteFunc(all.waiting, func(e *entry) bool { return p.ageWaiting(e, elapsed, hasWorker) })
	}
}

// planSuspectReview comes last in a pass.
func (p *Pool) planSuspectReview(pass *Pass) {
	all := &p.suspects
	if len(all.waiting)+len(all.alone) == 0 {
		all.reviewed = time.Time{}
	} else {
		pass.wakeBy(all.reviewed.Add(suspectReview))
	}
}

// ageAlone reports whether a slot's time alone is over.
func (p *Pool) ageAlone(s *slot, elapsed time.Duration) (over bool) {
	if s.width == 0 {
		return true
	}
	s.aloneFor += elapsed
	if s.aloneFor < aloneSpan {
		return false
	}
	s.alone = false
	s.worker.alone--
	p.markDirty(s.worker)
	return true
}

// ageWaiting reports whether an entry no longer waits for anything special. It keeps in hasWorker, by a step's class,
// whether some worker could run such a job.
func (p *Pool) ageWaiting(e *entry, elapsed time.Duration, hasWorker map[plan.Kind]bool) (over bool) {
	if e.Count == 0 {
		return true
	}
	found, known := hasWorker[e.Step.Kind()]
	if !known {
		found = slices.ContainsFunc(p.roster, func(w *worker) bool { return p.reliable(w) && w.couldRun(e.Step.Candidates) })
		hasWorker[e.Step.Kind()] = found
	}
	if found {
		e.waited += elapsed
	}
	alone := e.waited < aloneSpan
	apart := !alone && e.waited < aloneSpan<<e.UnprovenLosses
	if alone != e.Alone || apart != e.apart {
		p.setStage(e, alone, apart)
	}
	return !alone && !apart
}

func (p *Pool) setStage(e *entry, alone, apart bool) {
	queued := e.entered()
	p.leave(e)
	e.Alone = alone
	e.apart = apart
	if queued {
		p.enter(e)
		p.everyone = true
	}
}
