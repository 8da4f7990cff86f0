package query

import (
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// FirstJob gives the first job of a workflow's first step with its result, or nil unless that job was tried and has
// finished. It reads no plan, so the job has neither its step's name nor parameters.
func FirstJob(view records.View, workflow int64) (*messages.Job, error) {
	key := records.DoneJob(workflow, records.JobID{Index: 1})
	value := view.Get(key)
	if value == nil {
		return nil, nil
	}
	record, err := records.DecodeJob(key, value, true)
	if err != nil {
		return nil, err
	}
	if record.State != messages.State_STATE_SUCCEEDED {
		step, err := records.Get[wire.StepRecord](view, records.Step(workflow, 0))
		if err != nil || step != nil && records.Revived(record, step) {
			return nil, err
		}
	}
	return &messages.Job{Index: 1, State: record.State, Error: record.Error, Result: record.Result}, nil
}
