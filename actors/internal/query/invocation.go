package query

import (
	"slices"
	"strings"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
)

// Invocation works out what a job runs, in the way that its assignment was. The job must not be brief.
func (j *Jobs) Invocation(view records.View, job *messages.Job) (*messages.Invocation, error) {
	step, err := j.step(job.Step)
	if err != nil {
		return nil, err
	}
	if step.IsFunction() {
		return &messages.Invocation{Function: step.Spec.Function}, nil
	}
	item, err := j.items.Of(view, j.ID, step, job.Index)
	if err != nil {
		return nil, err
	}
	candidate := candidateOf(step, job)
	v := &messages.Invocation{Args: step.Candidates[candidate].Typed, Cwd: step.Spec.Cwd, Resident: step.IsResident()}
	hadItsTurn := len(job.Attempts) > 0 || job.Reused
	if !hadItsTurn && step.Files != nil && slices.ContainsFunc(step.Files.Reads, func(read plan.Read) bool { return read.Gathered }) {
		v.Unfilled = "the files that it gathers are not known until it starts"
		return v, nil
	}
	files := jobfiles.NewBuilder(jobfiles.Committed{View: view, Workflow: j.ID})
	// What keeps the command from being filled in is also what fails the job, so it is part of the answer.
	if cause := fillIn(v, files, &jobfiles.Job{Step: step, Index: job.Index, Item: item}, candidate); cause != nil {
		v.Unfilled = cause.Error()
	} else if step.IsStaged() && hadItsTurn {
		v.StagedInputs, err = staging.InputsOf(view, j.ID, records.JobID{Step: step.Number, Index: job.Index}, candidate)
		v.StagedInputs = firstPage(v.StagedInputs)
	}
	return v, err
}

func candidateOf(step *plan.Step, job *messages.Job) int32 {
	switch {
	case step.IsGang():
		return int32(plan.CandidateOf(int(job.Index - 1)))
	case len(job.Attempts) > 0:
		return job.Attempts[len(job.Attempts)-1].Candidate
	}
	return 0
}

func fillIn(v *messages.Invocation, builder *jobfiles.Builder, job *jobfiles.Job, candidate int32) error {
	files, err := builder.Files(job)
	if err != nil {
		return err
	}
	args, err := job.Command(candidate)
	if err != nil {
		return err
	}
	v.Args = slices.Clone(args)
	v.Inputs = firstPage(slices.Concat(files.GetInputs(), files.GetPatterns(), files.GetMadeInputs()))
	v.Outputs = firstPage(files.GetOutputs())
	for _, list := range files.GetLists() {
		v.Unfilled = "LIST stands for a file that the worker writes, with the path of one input on each line"
		for i, arg := range v.Args {
			v.Args[i] = strings.ReplaceAll(arg, list.Marker, "LIST")
		}
	}
	return nil
}

func firstPage[T any](list []T) []T { return list[:min(len(list), defaultPage)] }
