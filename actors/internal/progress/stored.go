package progress

import (
	"slices"

	"github.com/muster/muster/actors/internal/carryover"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/steering"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// storedWorkflow is the [carryover.Workflow] that reads a snapshot of the store.
type storedWorkflow struct {
	view records.View
	id   int64
	plan *plan.Plan
	// history is nil unless its jobs may have run with other settings than those of plan.
	history *steering.History
	items   records.Items
	// jobs reads the step with the number step, and is nil at first.
	jobs *records.StepJobs
	step int
}

func newStoredWorkflow(view records.View, id int64, p *plan.Plan, history *steering.History) *storedWorkflow {
	return &storedWorkflow{view: view, id: id, plan: p, history: history}
}

func (s *storedWorkflow) recordOf(step *plan.Step) (*wire.StepRecord, error) {
	return records.StepRecordOf(s.view, s.id, s.plan, step.Number)
}

func (s *storedWorkflow) Counts(step *plan.Step) (*messages.Counts, error) {
	record, err := s.recordOf(step)
	if err != nil || step.HasLateItems() && !record.Expanded {
		return nil, err
	}
	outdated, err := s.isOutdated(step, record)
	if outdated {
		return &messages.Counts{Waiting: record.Counts.Total()}, err
	}
	return record.Counts, err
}

// isOutdated reports whether a retry has added to the survivors that a step used, and the workflow ended before the step
// was redone. Its jobs are then on record as successes, but did not read what the store would give them now.
func (s *storedWorkflow) isOutdated(step *plan.Step, record *wire.StepRecord) (bool, error) {
	if record.Survivors == 0 {
		return false, nil
	}
	var survivors int64
	for _, ancestor := range slices.Concat(step.SurvivorsOf...) {
		above, err := s.recordOf(ancestor)
		if err != nil {
			return false, err
		}
		survivors += above.Counts.GetSucceeded()
	}
	return survivors != record.Survivors, nil
}

func (s *storedWorkflow) Item(step *plan.Step, index int64) ([]string, error) {
	return s.items.Of(s.view, s.id, step, index)
}

func (s *storedWorkflow) Gathered(step *plan.Step) ([]byte, error) {
	if len(step.Gather) == 0 {
		return nil, nil
	}
	return records.Gathered(s.view, s.id, step)
}

func (s *storedWorkflow) Success(step *plan.Step, index int64) (*carryover.Success, error) {
	if s.jobs == nil || s.step != step.Number {
		record, err := s.recordOf(step)
		if err != nil {
			return nil, err
		}
		s.jobs = records.JobsOf(s.view, s.id, step.Number, record)
		s.step = step.Number
	}
	job, err := s.jobs.Read(index, false)
	if err != nil || job.State != succeeded {
		return nil, err
	}
	var attempt uint64
	if n := len(job.Attempts); n > 0 {
		attempt = job.Attempts[n-1].Id
		job.KeptLog = &messages.KeptLog{Workflow: s.id, Attempt: attempt, Bytes: job.Attempts[n-1].LogBytes}
	}
	ranAs, err := s.history.StepOf(step, attempt)
	return &carryover.Success{Candidate: job.Candidate, Result: job.Result, Log: job.KeptLog, RanAs: ranAs}, err
}
