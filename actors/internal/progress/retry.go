package progress

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/steering"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// Retry makes the failed, cancelled and skipped jobs wait again, lets the delayed jobs start now, and returns how many there
// were of both. It rewrites no finished job's record: raising the step's revival is enough to revive them. The workflow
// must either be running or have ended; it must not be in the middle of stopping.
func (w *Workflow) Retry(now time.Time, needs *messages.Needs) (int64, error) {
	return w.retryAll(now, &messages.Change{Needs: needs}, w.reviseNeeds)
}

// RetryChanged is [Workflow.Retry] with a change of any settings.
func (w *Workflow) RetryChanged(now time.Time, change *messages.Change) (int64, error) {
	return w.retryAll(now, change, w.Revise)
}

func (w *Workflow) retryAll(now time.Time, change *messages.Change, revise func(*messages.Change, []int) error) (int64, error) {
	if w.status.State == succeeded {
		return 0, nil
	}
	changed := make([]bool, len(w.steps))
	if !steering.IsEmpty(change) {
		steps := w.stepsToChange()
		if err := revise(change, steps); err != nil {
			return 0, err
		}
		for _, number := range steps {
			changed[number] = true
		}
	}
	w.reopenWorkflow(now)
	before, woken, stopping := w.status.Counts.Waiting, int64(0), w.countStopping()
	for i := range w.steps {
		s := &w.steps[i]
		unbarred := w.liftBars(s)
		if s.isHurt() || changed[i] || unbarred {
			w.revive(s)
		}
		woken += w.wakeStep(s)
	}
	revived := w.status.Counts.Waiting - before
	w.resumeAfterRetry()
	return revived + woken + stopping, nil
}

func (w *Workflow) reopenWorkflow(now time.Time) {
	if w.status.State != running {
		w.change.Writes.Reopen(w.status)
		w.noteCancelledByJob(false)
		w.status.State, w.status.Reason, w.status.EndedAt, w.status.CancelledAt = running, "", nil, nil
		w.status.RetriedAt, w.dirty = timestamppb.New(now), true
	}
}

func (w *Workflow) resumeAfterRetry() {
	w.suspendDoubtful()
	w.countParents()
	if w.begun {
		w.Begin()
	}
}

// isHurt reports whether a step has anything for a retry to undo.
func (s *step) isHurt() bool {
	c := s.record.Counts
	return s.record.Rest != 0 || c.Failed+c.Cancelled+c.Skipped > 0 || len(s.exceptions) > 0
}

// revive makes all of a step's jobs wait again that have ended without succeeding.
func (w *Workflow) revive(s *step) {
	if len(s.exceptions) > 0 {
		w.setExceptions(s, nil)
	}
	r := s.record
	if r.State == succeeded {
		return
	}
	for _, state := range [...]messages.State{failed, cancelled, skipped} {
		w.move(s, state, waiting, *countOf(r.Counts, state))
	}
	w.restart(s)
}

// restart begins a step's next revival.
func (w *Workflow) restart(s *step) {
	r := s.record
	w.withdraw(s)
	r.Round, r.Rest, r.Reason, r.Failures = r.Round+1, 0, "", nil
	r.SkipCause = ""
	s.givenUp = indexset.Set{}
	if r.Gang != nil {
		r.Gang = &wire.GangRecord{Status: &messages.GangStatus{Generation: r.Gang.Status.Generation}}
	}
	if r.State == running {
		w.reopen(s)
	} else {
		r.State = waiting
	}
}

// stepsToChange gives the steps that have failed or cancelled jobs. If there are no such steps, it gives the ready steps
// instead, except for a gang with running members, whose places are already laid out.
func (w *Workflow) stepsToChange() (steps []int) {
	hurt := func(s step) bool { return s.record.Counts.Failed+s.record.Counts.Cancelled > 0 }
	anyHurt := slices.ContainsFunc(w.steps, hurt)
	for i, s := range w.steps {
		if hurt(s) || !anyHurt && s.record.State == running && !s.hasRunningMembers() {
			steps = append(steps, i)
		}
	}
	return steps
}

// reviseNeeds starts no history, because the first release can change needs too.
func (w *Workflow) reviseNeeds(change *messages.Change, steps []int) error {
	isBeyondFirstRelease := len(feature.UsedByRequest(&messages.RetryRequest{Needs: change.Needs})) > 0
	if w.history != nil || isBeyondFirstRelease {
		return w.Revise(change, steps)
	}
	revised, err := steering.Apply(w.plan, change, steps)
	if err == nil {
		w.replan(revised)
	}
	return err
}
