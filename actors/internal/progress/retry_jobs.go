package progress

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/selection"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A retry of some jobs raises their step's revival, as any retry does. The step's other jobs get exceptions that keep them
// in the revival and the state that they had. All of it is worked out first, so that a refusal changes nothing.

// revival is what a retry of some jobs is about to do to one step.
type revival struct {
	step       *step
	exceptions exception.List
	// before and after count the selected jobs that are not open.
	before, after messages.Counts
	// jobs holds those that wait again.
	jobs indexset.Set
	// failures holds the groups of the failures that are left.
	failures []*messages.FailureGroup
	// restarts says that the step is affected, which one with no jobs can be too.
	restarts bool
}

// RetryJobs is [Workflow.Retry] for the named jobs and what was skipped or cancelled behind them. It counts only the named
// ones, among them those that are being stopped, which run again once they have. The view must include every change so far.
func (w *Workflow) RetryJobs(view records.View, now time.Time, named *messages.JobSelection, change *messages.Change) (int64, error) {
	s, jobs, err := w.selected(named)
	if err != nil || w.status.State == succeeded {
		return 0, err
	}
	first, err := w.planRevival(view, s, jobs, false)
	if err != nil {
		return 0, err
	}
	stopping := slices.DeleteFunc(w.attemptsOf(s, jobs), func(a *Attempt) bool { return !s.ruleOf(a.Index).Picked })
	delayed := slices.DeleteFunc(s.waitingAgain(), func(j *job) bool { return !j.isDelayed() || !jobs.Has(j.id.Index) })
	first.restarts = first.restarts || len(stopping) > 0
	var revivals []*revival
	if first.restarts {
		if revivals, err = w.planRevivalsFrom(view, first); err != nil {
			return 0, err
		}
	} else if len(delayed) == 0 {
		return 0, nil
	}
	if err := w.Revise(change, []int{s.Number}); err != nil {
		return 0, err
	}

	w.reopenWorkflow(now)
	for _, r := range revivals {
		if err := w.applyRevival(view, r); err != nil {
			return 0, err
		}
	}
	for _, j := range delayed {
		w.wake(j)
	}
	w.resumeAfterRetry()
	return first.jobs.Len() + int64(len(stopping)+len(delayed)), nil
}

// planRevival works out the retry of some of a step's jobs. If they are only behind those that were named, the ones that
// were themselves cancelled by name stay so.
func (w *Workflow) planRevival(view records.View, s *step, jobs *indexset.Set, behind bool) (*revival, error) {
	r := &revival{step: s}
	next := &wire.StepRecord{Round: s.record.Round + 1, RedoneIn: s.record.RedoneIn}
	revived := exception.OfStep(next)
	r.exceptions = s.exceptions.Rewrite(exception.OfStep(s.record), revived, jobs, func(rule exception.Rule) exception.Rule {
		if behind && rule.Picked {
			return rule.CancelledIn(revived.Revival)
		}
		return revived
	})
	err := s.eachIdle(w.jobsOf(view, s), jobs, func(span indexset.Span, state messages.State) {
		*countOf(&r.before, state) += span.Len()
		if state != waiting && !behind {
			r.jobs.Add(span)
		}
	})
	if err != nil {
		return nil, err
	}
	afterwards := records.JobsOf(view, w.ID(), s.Number, next).With(r.exceptions)
	r.after.Waiting = r.before.Total()
	if behind && len(r.exceptions) > 0 {
		r.after.Waiting = 0
		err = s.eachIdle(afterwards, jobs, func(span indexset.Span, state messages.State) { *countOf(&r.after, state) += span.Len() })
	}
	uncancelled := s.unexpanded() && !behind && s.ruleOf(1).Picked
	stoppedWhole := s.record.Rest != 0 && s.record.State != succeeded && jobs.HasAll(s.allJobs())
	r.restarts = r.before.Waiting != r.after.Waiting || r.before.Cancelled != r.after.Cancelled || uncancelled || stoppedWhole
	r.failures = s.record.Failures
	if err == nil && r.before.Failed > 0 {
		r.failures, err = regroup(afterwards, s.record.Counts.Failed-r.before.Failed)
	}
	return r, err
}

// regroup sorts the failures that are left into groups afresh, since a group does not know its jobs.
func regroup(jobs *records.StepJobs, left int64) (groups []*messages.FailureGroup, err error) {
	if left == 0 {
		return nil, nil
	}
	err = jobs.EachFailed(func(index int64, record *wire.JobRecord) {
		cause := failure.OfRecord(record)
		groups = failure.Count(groups, failure.Cause{Message: Clip(cause.Message), Pattern: Clip(cause.Pattern)}, index)
	})
	return groups, err
}

// planRevivalsFrom gives the revival of the named jobs, followed by those of the steps behind them.
func (w *Workflow) planRevivalsFrom(view records.View, first *revival) ([]*revival, error) {
	if err := w.checkMayRun(first); err != nil {
		return nil, err
	}
	revivals := []*revival{first}
	affected := map[*step]*indexset.Set{first.step: &first.jobs}
	for _, s := range w.inOrderFrom(first.step)[1:] {
		jobs := &indexset.Set{}
		for _, edge := range s.Parents {
			parent := &w.steps[edge.Step.Number]
			if above := affected[parent]; above != nil {
				s.addBehind(jobs, edge, parent, above)
			}
		}
		if jobs.Len() == 0 || s.record.State == succeeded {
			continue
		}
		affected[s] = jobs
		r, err := w.planRevival(view, s, jobs, true)
		if err != nil {
			return nil, err
		}
		if r.restarts {
			revivals = append(revivals, r)
		}
	}
	for _, r := range revivals {
		r.dropNeedlessExceptions()
		if err := r.step.checkRanges(r.exceptions); err != nil {
			return nil, err
		}
	}
	return revivals, nil
}

// checkMayRun refuses to revive jobs that would be skipped again at once.
func (w *Workflow) checkMayRun(r *revival) error {
	s := r.step
	if s.parents > 0 || s.record.State == running {
		return nil
	}
	cause := w.reasonToSkip(s)
	allBlocked := true
	for span := range r.jobs.Within(s.allJobs()) {
		allBlocked = allBlocked && s.blocked.HasAll(span)
	}
	for _, followed := range s.Follow {
		if parent := &w.steps[followed.Number]; allBlocked && parent.record.State != succeeded {
			cause = cmp.Or(cause, parent.cause())
		}
	}
	if cause == "" {
		return nil
	}
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, "these jobs of step %q would be skipped, so retry what they wait for instead: %s", s.Name, cause)
}

// inOrderFrom lists a step and all that are behind it, each after its parents.
func (w *Workflow) inOrderFrom(first *step) []*step {
	edgesLeft := map[int]int{}
	for _, s := range w.withDescendants(first) {
		for _, edge := range s.Children {
			edgesLeft[edge.Step.Number]++
		}
	}
	ordered := []*step{first}
	for i := 0; i < len(ordered); i++ {
		for _, edge := range ordered[i].Children {
			edgesLeft[edge.Step.Number]--
			if edgesLeft[edge.Step.Number] == 0 {
				ordered = append(ordered, &w.steps[edge.Step.Number])
			}
		}
	}
	return ordered
}

// addBehind adds the step's jobs that depend on some jobs of a parent. A step that runs however the parent ends depends on
// it only until it has started, except that it may follow that parent too, which the edge then does not show.
func (s *step) addBehind(to *indexset.Set, edge plan.Edge, parent *step, above *indexset.Set) {
	c, follows := s.record.Counts, slices.Contains(s.Follow, parent.Step)
	waitsForWhole := !edge.ByItem && (!edge.Any || c.Running+c.Succeeded+c.Failed == 0)
	switch {
	case waitsForWhole, follows && (c.Total() == 0 || parent.unexpanded()):
		to.Add(selection.Everything)
	case follows:
		for span := range above.Within(parent.allJobs()) {
			to.Add(parent.jobsSharing(span, s))
		}
	}
}

// dropNeedlessExceptions leaves a step without any if none of its jobs is to be held back.
func (r *revival) dropNeedlessExceptions() {
	c := r.step.record.Counts
	left := c.Failed + c.Cancelled + c.Skipped - (r.after.Waiting - r.before.Waiting)
	if left == 0 && !slices.ContainsFunc(r.exceptions, func(e exception.Range) bool { return e.Picked }) {
		r.exceptions = nil
	}
}

func (w *Workflow) applyRevival(view records.View, r *revival) error {
	s := r.step
	for _, state := range [...]messages.State{failed, cancelled, skipped} {
		w.move(s, state, waiting, *countOf(&r.before, state)-*countOf(&r.after, state))
	}
	reason := ""
	if s.record.Counts.Skipped > 0 && s.record.Reason != s.record.SkipCause {
		// It still says why those jobs were skipped.
		reason = s.record.Reason
	}
	w.liftBars(s)
	w.setExceptions(s, r.exceptions)
	w.restart(s)
	s.record.Reason, s.record.Failures = reason, r.failures
	return w.findGivenUp(view, s)
}
