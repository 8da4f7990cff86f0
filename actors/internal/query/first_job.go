package query

import (
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// FirstJob gives the first job of a workflow's first step with its result, or nil unless that job was tried and has
// finished. It reads no plan, so the job has neither its step's name nor parameters.
func FirstJob(view records.View, workflow int64) (*messages.Job, error) {
	job, finished, err := records.FirstJob(view, workflow)
	if !finished {
		return nil, err
	}
	return &messages.Job{Index: 1, State: job.State, Error: job.Error, Result: job.Result, Reused: job.Reused}, nil
}
