package testkit

import (
	"bytes"
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks the promises about what a job with files reports, and about attempts that only check for reuse.

// filesFacts is what an attempt really reported.
type filesFacts struct {
	reused  bool
	why     string
	notices []string
	made    []byte
	outputs []*messages.StagedFile
}

// checkOnlyCheck checks an attempt as it starts. One that was placed with a check's needs must not be run.
func (c *promises) checkOnlyCheck(a *attemptFacts, e *execution) {
	if a.placement.OnlyCheck != e.Files.GetOnlyCheck() {
		c.broken("the leader and the worker disagree on whether attempt %d of %v is only a check", e.Number, a.job.key)
	}
}

// noteFiles is called when an attempt really ends.
func (c *promises) noteFiles(a *attemptFacts, result *wire.Result) {
	a.files = filesFacts{result.GetReused(), result.GetWhy(), result.GetNotices(), result.GetMade(), result.GetOutputs()}
	if a.placement.OnlyCheck && result.GetOutcome() == messages.Outcome_OUTCOME_SUCCEEDED && !result.Reused {
		c.broken("%v ran in an attempt that was only to check it", a.job.key)
	}
}

// checkFilesFacts checks an attempt whose outcome is committed.
func (c *promises) checkFilesFacts(a *attemptFacts, attempt *messages.Attempt) {
	key := a.job.key
	if attempt.Outcome != messages.Outcome_OUTCOME_SUCCEEDED {
		ownFailure := attempt.Outcome == messages.Outcome_OUTCOME_FAILED && a.placement.CouldRun
		if a.placement.OnlyCheck && !ownFailure {
			c.broken("a check of %v is recorded as an attempt with the outcome %s", key, attempt.Outcome.Word())
		}
		return
	}
	a.job.made = a.files.made
	c.checkOutputsAccepted(a)
	if attempt.Reused != a.files.reused || attempt.Why != a.files.why && len(a.files.why) <= messages.MaxReason {
		c.broken("%v reported reused %t and why %q, and is recorded with %t and %q", key, a.files.reused, a.files.why, attempt.Reused, attempt.Why)
	}
	if len(attempt.Notices) != min(len(a.files.notices), messages.MaxNotices) {
		c.broken("%v gave the notices %q, and is recorded with %q", key, a.files.notices, attempt.Notices)
	}
	if attempt.Reused && (attempt.ExitCode != nil || attempt.LogBytes != 0) {
		c.broken("%v was reused, and has an exit code or a log", key)
	}
}

// checkSums holds what a workflow and its steps say of their successes against the jobs that are listed as succeeded.
func (p *Pool) checkSums(id int64, succeeded []*messages.Job) {
	c := &p.promises
	workflow := committedAnswer(p, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}, WithSteps: true})
	var allReused int64
	for number, step := range workflow.Steps {
		var reused int64
		made := make([]byte, wire.MadeBytes)
		key := jobKey{workflow: id, step: uint32(number)}
		for ; len(succeeded) > 0 && succeeded[0].Step == step.Name; succeeded = succeeded[1:] {
			key.index = uint32(succeeded[0].Index)
			if job := c.jobs[key]; job != nil && len(job.made) > 0 {
				made = wire.AddMade(made, job.made)
			}
			if succeeded[0].Reused {
				reused++
			}
		}
		allReused += reused
		if step.Reused != reused {
			c.broken("step %q of workflow %d counts %d reused jobs, and has %d", step.Name, id, step.Reused, reused)
		}
		c.checkMade(key, made)
	}
	if workflow.Status.Reused != allReused {
		c.broken("workflow %d counts %d reused jobs, and has %d", id, workflow.Status.Reused, allReused)
	}
}

// checkMade checks the stored sum of what a step's jobs made. A workflow of one job may store no record of its step.
func (c *promises) checkMade(step jobKey, made []byte) {
	const stepKey = 13
	key := slices.Concat([]byte{'s'}, step.checkpointKey(0, 0)[1:stepKey])
	value := c.pool.data.Get(key)
	if value == nil || c.pool.skipJobChecks {
		return
	}
	stored := decode[wire.StepRecord](c, &wire.Write{Key: key, Value: value}).Made
	if !bytes.Equal(wire.AddMade(stored, nil), made) {
		c.broken("the jobs of step %d of workflow %d made %x, and the step is recorded with %x", step.step+1, step.workflow, made, stored)
	}
}
