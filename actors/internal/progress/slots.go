package progress

import (
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// slot is this workflow's attempts in one slot of a worker, which runs them one after another.
type slot struct {
	// running counts those that have started. There can be several while their results are on the way.
	running int
	// behind holds those that were sent ahead, in order.
	behind []*job
}

func (w *Workflow) enterSlot(j *job) {
	place := j.attempt.Placement
	j.slot, j.ahead = w.slots.Get(place.Slot), place.Ahead
	if j.slot == nil {
		j.slot = &slot{}
		w.slots.Put(place.Slot, j.slot)
	}
	if j.ahead {
		j.slot.behind = append(j.slot.behind, j)
		w.steps[j.id.Step].ahead++
	} else {
		j.slot.running++
	}
}

// leaveSlot takes out an attempt that has ended, and leaves its job counted as running.
func (w *Workflow) leaveSlot(j *job, result *wire.Result, now time.Time) {
	if j.ahead {
		w.stopWaiting(j)
	}
	left := j.slot
	j.slot = nil
	left.running--
	if left.running == 0 && len(left.behind) == 0 {
		w.slots.Delete(j.attempt.Placement.Slot)
	}
	// If the worker was lost, the jobs behind this one are not moved up. They are lost too, and count as never having
	// started.
	if result.Outcome != messages.Outcome_OUTCOME_LOST {
		w.moveUp(left, now.UnixNano()-result.AgeNanos)
	}
}

// moveUp starts the first job that waits in a slot, if nothing else runs there. A slot that is shared may be running a
// job of another workflow, so its jobs wait for [Workflow.MoveUp].
func (w *Workflow) moveUp(in *slot, unixNano int64) {
	if in.running == 0 && len(in.behind) > 0 && !in.behind[0].attempt.Placement.Shared {
		w.promote(in.behind[0], unixNano)
	}
}

// MoveUp notes that an attempt which was sent ahead to a shared slot has started. It reports false if that was known, or
// if the attempt has ended.
func (w *Workflow) MoveUp(attempt uint64, at time.Time) bool {
	j := w.attempts.Get(attempt)
	if j == nil || !j.ahead {
		return false
	}
	w.promote(j, at.UnixNano())
	return true
}

// promote records the start of a job that was sent ahead.
func (w *Workflow) promote(j *job, unixNano int64) {
	w.stopWaiting(j)
	w.touchJob(j)
	if j.run != nil {
		j.run.Start(j.id.Index, unixNano)
		w.touchRun(j.run)
		return
	}
	j.record.Placement = records.CopyPlacement(j.record.Placement)
	j.record.Placement.Ahead = false
	j.record.State = running
	j.last().StartedUnixNano = unixNano
}

// stopWaiting counts a job that was sent ahead as running.
func (w *Workflow) stopWaiting(j *job) {
	s, in := &w.steps[j.id.Step], j.slot
	if at := slices.Index(in.behind, j); at == 0 {
		in.behind[0] = nil
		in.behind = in.behind[1:]
	} else {
		in.behind = slices.Delete(in.behind, at, at+1)
	}
	j.ahead = false
	in.running++
	s.ahead--
	w.move(s, waiting, running, 1)
}

// Ahead lists the attempts that were sent ahead and are not known to have started.
func (w *Workflow) Ahead() []*Attempt {
	return slices.DeleteFunc(w.Running(), func(a *Attempt) bool { return !w.attempts.Get(a.ID).ahead })
}
