package records

import (
	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// exceptionsKey cannot collide with a checkpoint, because no job has that index.
func exceptionsKey(workflow int64, step int) Key { return Checkpoint(workflow, JobID{step, noIndex}) }

// PutExceptions replaces a step's exceptions, and notes in its record whether there are any. The caller writes the record.
// They have a key of their own because that record is written with each result.
func (w *Writes) PutExceptions(workflow int64, step int, record *wire.StepRecord, list exception.List) {
	if len(list) > 0 {
		w.Put(exceptionsKey(workflow, step), list.Encode())
	} else if record.HasExceptions {
		w.Delete(exceptionsKey(workflow, step))
	}
	record.HasExceptions = len(list) > 0
}

// With makes the reader go by these exceptions, whatever the store holds.
func (s *StepJobs) With(list exception.List) *StepJobs {
	s.exceptions, s.exceptionsKnown = list, true
	return s
}

// Exceptions reads the step's exceptions.
func (s *StepJobs) Exceptions() (exception.List, error) {
	if s.exceptionsKnown || !s.record.GetHasExceptions() {
		return s.exceptions, nil
	}
	key := exceptionsKey(s.workflow, s.step)
	record, err := Get[wire.ExceptionsRecord](s.view, key)
	if err != nil {
		return nil, err
	}
	list, whole := exception.Decode(record)
	if !whole {
		return nil, Damaged(key, "it is missing, or its parts do not fit together")
	}
	return s.With(list).exceptions, nil
}

// RuleAt gives the rule by which a job is read, with the jobs after it that share it.
func (s *StepJobs) RuleAt(index int64) (exception.Range, error) {
	list, err := s.Exceptions()
	return list.At(index, exception.OfStep(s.record)), err
}

// standing gives the state and the error of a job that has this record, and reports whether a retry has undone its outcome.
func (s *StepJobs) standing(job *wire.JobRecord, index int64) (state messages.State, cause string, revived bool, err error) {
	if !job.State.Final() || s.standsAsSuccess(job) {
		return job.State, job.Error, false, nil
	}
	rule, err := s.RuleAt(index)
	if job.State == messages.State_STATE_SUCCEEDED || job.Round < rule.Revival {
		return rule.Untried(), rule.Cause, true, err
	}
	return job.State, job.Error, false, err
}

func (s *StepJobs) standsAsSuccess(job *wire.JobRecord) bool {
	return job.State == messages.State_STATE_SUCCEEDED && job.Round >= s.record.GetRedoneIn()
}

// EachUnplaced visits the jobs within bounds that have never been placed, as spans that are in one state.
func (s *StepJobs) EachUnplaced(placed *Placed, bounds indexset.Span, visit func(indexset.Span, messages.State)) error {
	for gap := range placed.jobs.Gaps(bounds) {
		for gap.Len() > 0 {
			rule, err := s.RuleAt(gap.First)
			if err != nil {
				return err
			}
			visit(indexset.Span{First: gap.First, Last: min(gap.Last, rule.Last)}, rule.Untried())
			gap.First = rule.Last + 1
		}
	}
	return nil
}

// EachUnsuccessful visits the jobs within bounds that have a finished record and do not stand as successes, with the
// states that they are in now.
func (s *StepJobs) EachUnsuccessful(bounds indexset.Span, visit func(indexset.Span, messages.State)) error {
	return s.eachFinished(bounds, func(jobs indexset.Span, state messages.State) {
		if state != messages.State_STATE_SUCCEEDED {
			visit(jobs, state)
		}
	})
}

// EachFailed visits the records of the jobs that stand as failed, in the order of their indexes.
func (s *StepJobs) EachFailed(visit func(index int64, record *wire.JobRecord)) (err error) {
	s.view.Scan(s.doneKey(1), s.doneKey(noIndex), func(key, value []byte) bool {
		if isRun(key) {
			return true
		}
		var record *wire.JobRecord
		if record, err = Decode[wire.JobRecord](key, value); err != nil {
			return false
		}
		var state messages.State
		index := JobOf(key).Index
		state, _, _, err = s.standing(record, index)
		if state == messages.State_STATE_FAILED && record.State == state {
			visit(index, record)
		}
		return err == nil
	})
	return err
}
