package progress

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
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
	if w.status.State == succeeded {
		return 0, nil
	}
	changed, err := w.changeNeeds(needs)
	if err != nil {
		return 0, err
	}
	if w.status.State != running {
		w.change.Writes.Reopen(w.status)
		w.noteCancelledByJob(false)
		w.status.State, w.status.Reason, w.status.EndedAt, w.status.CancelledAt = running, "", nil, nil
		w.status.RetriedAt, w.dirty = timestamppb.New(now), true
	}
	before, woken := w.status.Counts.Waiting, int64(0)
	for i := range w.steps {
		s := &w.steps[i]
		unbarred := w.liftBars(s)
		if c := s.record.Counts; s.record.Rest != 0 || c.Failed+c.Cancelled+c.Skipped > 0 || changed[i] || unbarred {
			w.revive(s)
		}
		woken += w.wakeStep(s)
	}
	revived := w.status.Counts.Waiting - before
	w.suspendDoubtful()
	w.countParents()
	if w.begun {
		w.Begin()
	}
	return revived + woken, nil
}

func (w *Workflow) revive(s *step) {
	r := s.record
	if r.State == succeeded {
		return
	}
	w.withdraw(s)
	r.Round, r.Rest, r.Reason, r.Failures = r.Round+1, 0, "", nil
	r.SkipCause = ""
	s.skippedJobs = indexset.Set{}
	for _, state := range [...]messages.State{failed, cancelled, skipped} {
		w.move(s, state, waiting, *countOf(r.Counts, state))
	}
	if r.Gang != nil {
		r.Gang = &wire.GangRecord{Status: &messages.GangStatus{Generation: r.Gang.Status.Generation}}
	}
	if r.State == running {
		w.reopen(s)
	} else {
		r.State = waiting
	}
}

// changeNeeds overrides the needs of the steps that have failed or cancelled jobs. If there are no such steps, it
// overrides those of the ready steps instead, except for a gang with running members, whose places are already laid
// out.
func (w *Workflow) changeNeeds(needs *messages.Needs) (changed []bool, err error) {
	changed = make([]bool, len(w.steps))
	if proto.Size(needs) == 0 {
		return changed, nil
	}
	hurt := func(s step) bool { return s.record.Counts.Failed+s.record.Counts.Cancelled > 0 }
	anyHurt := slices.ContainsFunc(w.steps, hurt)
	var steps []int
	for i, s := range w.steps {
		changed[i] = hurt(s) || !anyHurt && s.record.State == running && !s.hasRunningMembers()
		if changed[i] {
			steps = append(steps, i)
		}
	}
	change := &messages.Change{Needs: needs}
	if w.history != nil || feature.LimitMemory(change.Needs) {
		return changed, w.Revise(change, steps)
	}
	// The first release can do this too, so it starts no history.
	revised, err := steering.Apply(w.plan, change, steps)
	if err != nil {
		return nil, err
	}
	w.replan(revised)
	return changed, nil
}
