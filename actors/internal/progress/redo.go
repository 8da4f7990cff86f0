package progress

import (
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/plan"
)

// A step that uses the survivors of another, as gather_any does, notes their number when it starts. Whether a retry adds
// to them is known only when the other step has ended again. So the retry suspends the step and all behind it: they wait
// again, and keep their successes. If the number has changed by their turn, all of them are redone. Otherwise they go on.

// countSurvivors stands for which jobs survive. A number is enough, because the set only grows until it is redone, and then
// so is every step that uses it.
func (w *Workflow) countSurvivors(s *step) (count int64) {
	for _, group := range s.SurvivorsOf {
		for _, ancestor := range group {
			count += w.steps[ancestor.Number].record.Counts.Succeeded
		}
	}
	return count
}

// lackOfSurvivors says which survivors a step needs and does not have. It is empty if it has them.
func (w *Workflow) lackOfSurvivors(s *step) string {
	survives := func(ancestor *plan.Step) bool { return w.steps[ancestor.Number].record.Counts.Succeeded > 0 }
	for _, group := range s.SurvivorsOf {
		if slices.ContainsFunc(group, survives) {
			continue
		}
		first := &w.steps[group[0].Number]
		cause := fmt.Sprintf("step %q has no items", first.Name)
		if first.record.State != succeeded {
			cause = first.cause()
		}
		return Clip("none of the jobs that it reads succeeded: " + cause)
	}
	return ""
}

// outdated reports whether a step has started with other survivors than there are now.
func (w *Workflow) outdated(s *step) bool {
	return s.record.Survivors > 0 && s.record.Survivors != w.countSurvivors(s)
}

func (w *Workflow) mayBecomeOutdated(s *step) bool {
	unfinished := func(ancestor *plan.Step) bool { return !w.steps[ancestor.Number].record.State.Final() }
	anyUnfinished := func(group []*plan.Step) bool { return slices.ContainsFunc(group, unfinished) }
	return s.record.Survivors > 0 && slices.ContainsFunc(s.SurvivorsOf, anyUnfinished)
}

// withDescendants lists some steps and all that are behind them, each once.
func (w *Workflow) withDescendants(steps ...*step) []*step {
	listed := map[*step]bool{}
	for _, s := range steps {
		listed[s] = true
	}
	for i := 0; i < len(steps); i++ {
		for _, edge := range steps[i].Children {
			if child := &w.steps[edge.Step.Number]; !listed[child] {
				listed[child] = true
				steps = append(steps, child)
			}
		}
	}
	return steps
}

// doubtful lists the steps that may have to be redone.
func (w *Workflow) doubtful() []*step {
	var doubtful []*step
	for i := range w.steps {
		if s := &w.steps[i]; w.outdated(s) || w.mayBecomeOutdated(s) {
			doubtful = append(doubtful, s)
		}
	}
	return w.withDescendants(doubtful...)
}

// suspendDoubtful suspends those steps, after a retry has revived all that it does. Their running jobs go on, and so does a
// gang, whose members cannot be held back one by one.
func (w *Workflow) suspendDoubtful() {
	for _, s := range w.doubtful() {
		if s.record.State == waiting || s.isRunningGang() {
			continue
		}
		if s.isHurt() {
			// A retry of some jobs has not revived it, and a redo would.
			w.revive(s)
		}
		w.liftBars(s)
		w.withdraw(s)
		s.record.State = waiting
		// The new revival tells the grants that are on their way from those for the next offer.
		s.record.Round++
		w.touch(s)
	}
}

func (s *step) isRunningGang() bool { return s.IsGang() && s.record.State == running }
func (s *step) isBusy() bool        { return s.record.Counts.Running+s.ahead > 0 || s.isRunningGang() }

// redoIfOutdated makes all jobs of an outdated step wait again, and all jobs behind it. It reports false if that has to be
// put off, because some of those jobs still run and would see what they read change under them.
func (w *Workflow) redoIfOutdated(s *step) (upToDate bool) {
	if !w.outdated(s) {
		return true
	}
	steps := w.withDescendants(s)
	if slices.ContainsFunc(steps, (*step).isBusy) {
		w.postpone(s)
		return false
	}
	for _, redone := range steps {
		w.redo(redone)
	}
	for _, redone := range steps {
		if redone.From != nil {
			w.forgetItems(redone)
		}
	}
	for _, redone := range steps {
		w.blockFollower(redone)
		w.cancelPicked(redone)
	}
	return true
}

// redo revives every job of a suspended step. It rewrites no finished job's record.
func (w *Workflow) redo(s *step) {
	r := s.record
	// Stopping closes the jobs that wait to be tried again, so that they too start with their retries afresh.
	w.stop(s, skipped)
	w.liftBars(s)
	w.move(s, succeeded, waiting, r.Counts.Succeeded)
	picked := s.pickedForRedo()
	w.revive(s)
	for i := range picked {
		picked[i].Rule = picked[i].CancelledIn(r.Round)
	}
	w.setExceptions(s, picked)
	r.RedoneIn = r.Round
	r.Survivors = 0
	s.succeededJobs = indexset.Set{}
}

// forgetItems leaves a step with from, which is being redone, to read its items again.
func (w *Workflow) forgetItems(origin *step) {
	for _, planned := range append([]*plan.Step{origin.Step}, origin.Heirs...) {
		r := w.steps[planned.Number].record
		w.status.Counts.Waiting -= r.Counts.Waiting
		r.Counts.Waiting = 0
		r.Expanded = false
	}
}

// postpone has each Flush try to start a waiting step, for which no parent's end is left to do so.
func (w *Workflow) postpone(s *step) {
	if !s.postponed {
		s.postponed = true
		w.postponed = append(w.postponed, s)
	}
}

func (w *Workflow) advancePostponed() {
	steps := w.postponed
	w.postponed = nil
	for _, s := range steps {
		s.postponed = false
	}
	w.advance(steps...)
}
