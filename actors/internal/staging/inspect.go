package staging

import (
	"errors"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// InputsOf gives the files that a job would be given now, or none if it could not start.
func InputsOf(view records.View, workflow int64, job records.JobID, candidate int32) ([]*messages.StagedFile, error) {
	// The leader's Reader keeps only what was worked out for running jobs, and this job may be in any state.
	w, err := new(Reader).workflow(view, workflow)
	if err != nil {
		return nil, err
	}
	a := &attempt{workflow: w, step: w.plan.Steps[job.Step], index: job.Index, candidate: candidate}
	opened, err := a.open()
	if _, cannotStart := errors.AsType[failure](err); cannotStart {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return opened.inputs, nil
}
