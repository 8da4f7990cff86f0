package progress

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/steering"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// Pausing, going on and changing all start a new edition of the workflow's offers. All that the Prorater knows of is withdrawn
// and, unless the workflow is paused, offered again. The grants of an earlier edition are turned down, and the attempts that
// may not have started are recalled.

// steered is what a workflow knows of being paused and changed. It is empty for one that never was.
type steered struct {
	// history is nil until the workflow has been changed.
	history *steering.History
	edition int
	// editionDue and recallDue are left for the next Flush.
	editionDue, recallDue bool
}

// MarkSteered must be called with each change that a server without the feature "steering" would misread.
func (w *Workflow) MarkSteered() { w.change.Writes.Set(records.Feature(feature.Steering), nil) }

// Pause keeps any more jobs from being placed or, with false, ends that. It leaves a workflow that is over as it is.
func (w *Workflow) Pause(paused bool) {
	if w.Over() || w.status.Paused == paused {
		return
	}
	w.MarkSteered()
	w.status.Paused = paused
	w.dirty = true
	w.editionDue = true
	w.recallDue = w.recallDue || paused
}

// Set carries out a request to change one step, or all if the name is empty. It gives those of them that have not ended.
func (w *Workflow) Set(step string, change *messages.Change) (unfinished []*plan.Step, err error) {
	steps, err := steering.Select(w.plan, step, change)
	if err != nil {
		return nil, err
	}
	if err := w.Revise(change, steps); err != nil {
		return nil, err
	}
	for _, number := range steps {
		if s := &w.steps[number]; !s.record.State.Final() {
			unfinished = append(unfinished, s.Step)
		}
	}
	return unfinished, nil
}

// Revise changes the steps with these numbers for their jobs that have not started, and the weight. The workflow may have
// ended, if it is retried before the next Flush. After an error nothing has changed.
func (w *Workflow) Revise(change *messages.Change, steps []int) error {
	if proto.Size(change) == 0 {
		return nil
	}
	revised, err := steering.Apply(w.plan, change, steps)
	if err != nil || proto.Equal(revised.Spec, w.plan.Spec) {
		return err
	}
	binding := steering.Binding(change)
	if binding != nil && w.history.IsFull() {
		return messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"the needs, timeouts and variables of workflow %d have been changed %d times, which is the limit; cancel it and submit an update", w.ID(), messages.MaxRevisions)
	}
	if binding != nil && !w.history.Fits(binding) {
		return messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"the changes of workflow %d would be over the limit of %d MiB in all; cancel it and submit an update", w.ID(), steering.MaxHistory>>20)
	}
	if slices.ContainsFunc(w.steps, func(s step) bool { return s.granted != nil && s.hasRunningMembers() }) {
		// Its new members are past being turned down, and would start with the old needs.
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "a gang of workflow %d is about to replace members", w.ID())
	}
	writes := &w.change.Writes
	w.MarkSteered()
	for _, name := range feature.UsedBy(revised.Spec) {
		writes.Set(records.Feature(name), nil)
	}
	if w.history == nil {
		w.history = steering.Begin(writes, w.ID(), w.plan.Spec)
	}
	if binding != nil {
		w.history.Add(writes, w.ID(), binding, steps)
	}
	w.replan(revised)
	if steering.SetsEnv(change) {
		// A variable such as PATH may be just what a worker lacked.
		for _, number := range steps {
			w.liftBars(&w.steps[number])
		}
	}
	w.status.Weight = revised.Spec.Weight
	w.dirty = true
	w.editionDue = true
	w.recallDue = true
	return nil
}

// Edition counts how often the offers have been made anew since the workflow was loaded.
func (w *Workflow) Edition() int { return w.edition }

// Granted must be told the first attempt of each list of grants of the current edition.
func (w *Workflow) Granted(attempt uint64) {
	if w.history != nil {
		w.history.Reach(&w.change.Writes, w.ID(), attempt)
	}
}

// TurnDown gives back the grants of an earlier edition.
func (w *Workflow) TurnDown(grants []placement.Grant) {
	for _, grant := range grants {
		w.decline(grant)
	}
	for i, grant := range grants {
		// The Prorater may have taken these places for the gang's answer to the new offer too.
		if s := &w.steps[grant.Step]; s.IsGang() && s.offered && (i == 0 || grants[i-1].Step != grant.Step) {
			w.requeueGang(s)
		}
	}
}

// flushSteering finishes a change's offers. It comes after all that may make any.
func (w *Workflow) flushSteering() {
	if w.editionDue {
		w.editionDue = false
		w.startEdition()
	}
	w.change.Recalled = w.TakeRecalled()
	if w.status.Paused {
		w.change.Queue.Offers = slices.DeleteFunc(w.change.Queue.Offers, func(offer placement.Offer) bool {
			return w.holdsBack(&w.steps[offer.Step.Number])
		})
	}
	w.change.Queue.Edition = w.edition
}

// TakeRecalled gives the attempts that are due to be recalled, which Flush then leaves out. A gang's members start together,
// so none is taken back by itself.
func (w *Workflow) TakeRecalled() []*Attempt {
	if !w.recallDue {
		return nil
	}
	w.recallDue = false
	return slices.DeleteFunc(w.Running(), func(a *Attempt) bool { return a.Step.IsGang() })
}

// holdsBack reports whether a pause keeps a step's jobs from being placed. A gang of functions that has lost members replaces
// them all the same, since its survivors could not finish otherwise.
func (w *Workflow) holdsBack(s *step) bool { return w.status.Paused && !s.hasRunningMembers() }

func (s *step) hasRunningMembers() bool { return s.IsGang() && s.record.Counts.Running > 0 }

func (w *Workflow) startEdition() {
	w.edition++
	w.change.Queue.Offers = nil
	w.change.Queue.KeepsTurn = true
	for i := range w.steps {
		switch s := &w.steps[i]; {
		case !s.offered:
		case s.IsGang():
			w.requeueGang(s)
		default:
			w.requeue(s)
		}
	}
}

func (w *Workflow) requeue(s *step) {
	w.change.Queue.Withdrawn = append(w.change.Queue.Withdrawn, s.Number)
	s.queued = 0
	s.singled.MoveTo(&s.ready, s.allJobs())
	for _, j := range s.waitingAgain() {
		w.offerAgain(s, j, unstarted{})
	}
	w.noteReady(s, s.allJobs())
	w.offerReady(s)
}

// requeueGang has a gang that runs no member start over with a new Gang actor, since the old one may be in a roll call.
func (w *Workflow) requeueGang(s *step) {
	if s.granted != nil && s.hasRunningMembers() {
		return
	}
	w.change.Queue.Withdrawn = append(w.change.Queue.Withdrawn, s.Number)
	if !s.hasRunningMembers() {
		w.giveBack(s, false)
		s.gangWaits = false
		s.formation++
		w.change.Gangs = append(w.change.Gangs, s.asGang())
		return
	}
	w.change.RevisedGangs = append(w.change.RevisedGangs, s.Step)
	if s.record.Gang.Status.Phase == messages.GangStatus_PHASE_GATHERING {
		w.offerGang(s)
	}
}

// loadHistory gives the attempts that were placed before a change their own settings back.
func (w *Workflow) loadHistory(view records.View) (err error) {
	if w.history, err = steering.Load(view, w.ID()); err != nil {
		return err
	}
	// The last leader's recall may not have arrived.
	w.recallDue = w.status.Paused || w.history != nil
	if w.history == nil {
		return nil
	}
	for _, attempt := range w.Running() {
		if attempt.Step, err = w.history.StepOf(attempt.Step, attempt.ID); err != nil {
			return records.Damaged(records.Submitted(w.ID()), err.Error())
		}
	}
	return nil
}
