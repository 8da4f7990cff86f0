package query

import (
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// FirstJob gives the first job of a workflow's first step with its result, or nil unless that job was tried and has
// finished. It reads no plan, so the job has neither its step's name nor parameters.
func FirstJob(view records.View, workflow int64) (*messages.Job, error) {
	step, err := records.Get[wire.StepRecord](view, records.Step(workflow, 0))
	if err != nil || step == nil {
		return nil, err
	}
	jobs := records.JobsOf(view, workflow, 0, step)
	if first, err := jobs.NextPlaced(1); first != 1 || err != nil {
		return nil, err
	}
	job, err := jobs.Read(1, true)
	if err != nil || !job.State.Final() {
		return nil, err
	}
	return &messages.Job{Index: 1, State: job.State, Error: job.Error, Result: job.Result}, nil
}
