package progress

import (
	"container/heap"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/backoff"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A job that waits out a retry delay or a snooze is delayed: its record says when it is due, and the Prorater does not know
// of it. The time leaves the record when it has come, so that readers need no clock, and a new leader whose clock is behind
// does not delay the job again.

const snoozed = messages.Outcome_OUTCOME_SNOOZED

// wakeBatch is how many jobs one call of Wake lets go, which bounds the size of its change.
const wakeBatch = 4096

// keptAttempts is how many attempts a job can have before a snooze takes the place of the snooze before it.
const keptAttempts = 10

// alarm is when one job is due. It is left in the heap if the delay ends sooner, and is stale from then on.
type alarm struct {
	// at carries a reading of the monotonic clock, and stored is the same time as it is in the job's record.
	at     time.Time
	stored int64
	job    *job
}

func (a alarm) isStale() bool { return a.job.record.DueUnixNano != a.stored }

// alarms is a heap with the earliest first.
type alarms []alarm

func (h alarms) Len() int           { return len(h) }
func (h alarms) Less(i, j int) bool { return h[i].at.Before(h[j].at) }
func (h alarms) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *alarms) Push(a any)        { *h = append(*h, a.(alarm)) }

func (h *alarms) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return a
}

// delays is what a step keeps in memory about its delayed jobs.
type delays struct {
	delayed int
	// gangWaits says that the gang has asked for places, and that the Prorater is to hear of it when the delay is over.
	gangWaits bool
}

func (j *job) isDelayed() bool { return j.record.DueUnixNano != 0 }

func (j *job) hasSnoozed() bool { return len(j.record.Attempts) > 0 && j.last().Outcome == snoozed }

// delayAfter delays a job that is to be tried again, if the attempt that has just ended calls for that. An attempt that was
// lost or handed back does not.
func (w *Workflow) delayAfter(s *step, j *job, result *wire.Result, now time.Time) {
	var wait time.Duration
	switch result.Outcome {
	case snoozed:
		wait = backoff.Asked(result.GetDelayNanos())
	case messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_TIMED_OUT, outOfMemory:
		wait = backoff.After(s.Spec.RetryDelay, result.DelayNanos, j.record.Failures, result.Attempt)
	default:
		return
	}
	if result.DelayNanos != nil && w.mayUseSnooze() {
		j.foldSnoozes()
	}
	if left := wait - time.Duration(max(0, result.AgeNanos)); left > 0 {
		w.delay(s, j, now.Add(left))
	}
}

// foldSnoozes keeps a job's record from growing with each snooze. Nothing else bounds how often a job snoozes.
func (j *job) foldSnoozes() {
	attempts := j.record.Attempts
	if n := len(attempts); n > keptAttempts && j.hasSnoozed() && attempts[n-2].Outcome == snoozed {
		j.record.Attempts = slices.Delete(attempts, n-2, n-1)
	}
}

// delayGang delays all the members of a gang that has failed and is to be tried again, and gives up the places that it kept.
func (w *Workflow) delayGang(s *step, move Move, now time.Time) {
	named := move.Record.DelayNanos
	wait := backoff.After(s.Spec.RetryDelay, named, move.Record.Status.Failures, move.End.Attempt)
	if wait == 0 {
		return
	}
	if named != nil {
		w.mayUseSnooze()
	}
	for _, j := range s.waitingAgain() {
		w.delay(s, j, now.Add(wait))
		w.saveQuietly(j)
	}
	w.change.Queue.Withdrawn = append(w.change.Queue.Withdrawn, s.Number)
}

// offerGang asks for places for the members that do not run, or leaves that to the end of their delay.
func (w *Workflow) offerGang(s *step) {
	if w.holdsBack(s) {
		// The places that it has kept would stand idle for as long as the pause lasts.
		w.change.Queue.Withdrawn = append(w.change.Queue.Withdrawn, s.Number)
		return
	}
	s.gangWaits = s.delayed > 0
	if !s.gangWaits {
		w.change.Queue.Offers = append(w.change.Queue.Offers, placement.Offer{Step: s.Step, Revival: s.record.Round})
	}
}

func (w *Workflow) delay(s *step, j *job, until time.Time) {
	s.dropDelay(j)
	s.delayed++
	j.record.DueUnixNano = until.UnixNano()
	heap.Push(&w.alarms, alarm{until, j.record.DueUnixNano, j})
}

// loadDelay takes up the delay of a job that has been read from the store.
func (w *Workflow) loadDelay(j *job) {
	due := j.record.DueUnixNano
	j.record.DueUnixNano = 0
	// A leader of the first release starts a job without clearing the time.
	if due != 0 && j.attempt == nil {
		w.delay(&w.steps[j.id.Step], j, time.Unix(0, due))
	}
}

// AnchorDelays ties the times that Load has read to the monotonic clock, so that a later jump of the wall clock does not move
// them.
func (w *Workflow) AnchorDelays(now time.Time) {
	for i := range w.alarms {
		w.alarms[i].at = now.Add(w.alarms[i].at.Sub(now))
	}
}

// dropDelay forgets a job's delay, if it has one. The caller has the record written.
func (s *step) dropDelay(j *job) {
	if j.isDelayed() {
		j.record.DueUnixNano = 0
		s.delayed--
	}
}

// NextDue gives the time at which Wake should be called, or zero if no job is delayed.
func (w *Workflow) NextDue() time.Time {
	for len(w.alarms) > 0 {
		if !w.alarms[0].isStale() {
			return w.alarms[0].at
		}
		heap.Pop(&w.alarms)
	}
	return time.Time{}
}

// Wake ends the delays that are over, or as many of them as fit into one change.
func (w *Workflow) Wake(now time.Time) {
	for range wakeBatch {
		if due := w.NextDue(); due.IsZero() || due.After(now) {
			return
		}
		w.wake(heap.Pop(&w.alarms).(alarm).job)
	}
}

// wakeStep ends all the delays of a step now, and says how many there were.
func (w *Workflow) wakeStep(s *step) (woken int64) {
	if s.delayed == 0 {
		return 0
	}
	for _, j := range s.waitingAgain() {
		if j.isDelayed() {
			w.wake(j)
			woken++
		}
	}
	return woken
}

func (w *Workflow) wake(j *job) {
	s := &w.steps[j.id.Step]
	s.dropDelay(j)
	w.saveQuietly(j)
	switch {
	case s.gangWaits:
		w.offerGang(s)
	case s.offered && !s.IsGang():
		w.offerAgain(s, j, unstarted{})
	}
}

// saveQuietly writes the record of a job that waits, without the event that touchJob would lead to.
func (w *Workflow) saveQuietly(j *job) {
	w.dirty = true
	if !j.dirty {
		w.change.Writes.Put(records.OpenJob(w.ID(), j.id), j.record)
	}
}
