package progress

import (
	"slices"

	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/selection"
	"github.com/muster/muster/messages"
)

// This file has what cancelling and retrying some of a step's jobs have in common.

// ruleOf says what has been decided for one job, by itself or with its step.
func (s *step) ruleOf(index int64) exception.Rule {
	return s.exceptions.At(index, exception.OfStep(s.record)).Rule
}

// restOf is the state that a job takes in place of waiting. It is zero if the job may still start.
func (s *step) restOf(index int64) messages.State { return s.ruleOf(index).Rest }

func (w *Workflow) setExceptions(s *step, list exception.List) {
	if len(list) > 0 {
		w.MarkSteered()
	}
	s.exceptions = list
	w.change.Writes.PutExceptions(w.ID(), s.Number, s.record, list)
	w.touch(s)
}

func (s *step) checkRanges(list exception.List) error {
	if len(list) <= messages.MaxIndexRanges {
		return nil
	}
	return messages.Refuse(messages.Refusal_CODE_INVALID,
		"that would cut step %q into %d ranges of jobs, over the limit of %d; name wider ranges, or cancel or retry the whole workflow",
		s.Name, len(list), messages.MaxIndexRanges)
}

// leaveOutRested takes the jobs that an exception keeps from starting out of a set.
func (s *step) leaveOutRested(jobs *indexset.Set) {
	for _, r := range s.exceptions {
		if r.Rest != 0 {
			jobs.Remove(r.Span)
		}
	}
}

// selected finds the step and the jobs that a request names.
func (w *Workflow) selected(named *messages.JobSelection) (*step, *indexset.Set, error) {
	planned, err := selection.Step(w.ID(), w.plan, named)
	if err != nil {
		return nil, nil, err
	}
	s := &w.steps[planned.Number]
	jobs, err := selection.Indexes(planned, s.record, named.Indexes)
	if err == nil && w.update != nil {
		err = messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"workflow %d has yet to find the jobs that it keeps from workflow %d; until then it can only be cancelled or retried as a whole",
			w.ID(), w.update.record.Earlier)
	}
	return s, jobs, err
}

// eachIdle visits those of the jobs that are neither open nor successes, as spans that are in one state.
func (s *step) eachIdle(reader *records.StepJobs, jobs *indexset.Set, visit func(indexset.Span, messages.State)) error {
	for span := range jobs.Within(s.allJobs()) {
		if err := reader.EachUnplaced(&s.placed, span, visit); err != nil {
			return err
		}
		if err := reader.EachUnsuccessful(span, visit); err != nil {
			return err
		}
	}
	return nil
}

// attemptsOf lists the placed attempts of some of a step's jobs.
func (w *Workflow) attemptsOf(s *step, jobs *indexset.Set) []*Attempt {
	return slices.DeleteFunc(w.Running(), func(a *Attempt) bool { return a.Step.Number != s.Number || !jobs.Has(a.Index) })
}

// pickedForRedo gives the exceptions that outlast a redo: the jobs that were cancelled by name. Late items are read
// again, so an index among them may come to mean another job, and only the cancellation of the whole step holds.
func (s *step) pickedForRedo() exception.List {
	return slices.DeleteFunc(slices.Clone(s.exceptions), func(r exception.Range) bool {
		return !r.Picked || s.HasLateItems() && r.Span != selection.Everything
	})
}

// cancelPicked counts the jobs that were cancelled before they were counted. All of the step's jobs must be waiting.
func (w *Workflow) cancelPicked(s *step) {
	for _, r := range s.exceptions {
		if jobs := (indexset.Span{First: r.First, Last: min(r.Last, s.record.Counts.Total())}); r.Picked {
			w.move(s, waiting, cancelled, jobs.Len())
			s.giveUpBlocked(jobs)
		}
	}
}
