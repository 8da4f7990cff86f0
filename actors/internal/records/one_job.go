package records

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A service submits workflows of one job by the thousand. While nothing unusual happens to one, its step's record and
// its list of finished jobs would only repeat its status, so they are left out and readers work them out. The first
// release takes a step without a record for one that has yet to start, so from the job's placement on this needs the
// feature "runs".

func isOneJob(p *plan.Plan) bool {
	// The status of a workflow that may have yet to begin does not tell whether its step has.
	beginsAtOnce := len(p.Spec.After) == 0 && p.Spec.Updates == 0 && p.Spec.StartIn == nil && p.Spec.StartAt == nil
	return len(p.Steps) == 1 && p.Steps[0].Jobs == 1 && !p.Steps[0].IsGang() && beginsAtOnce
}

func goesWell(status *messages.WorkflowStatus) bool {
	return status.State == messages.State_STATE_RUNNING || status.State == messages.State_STATE_SUCCEEDED
}

// StatusImplies reports whether a step's record follows from the workflow's status. Such a record need not be written,
// provided that it has never been, and then neither does the list of finished jobs.
func StatusImplies(status *messages.WorkflowStatus, p *plan.Plan, step *wire.StepRecord) bool {
	return isOneJob(p) && goesWell(status) && step.State == status.State && step.Round == 0 && step.Rest == 0 && !step.HasExceptions
}

// impliedStep works out the record that [StatusImplies] let a workflow of one job leave out.
func impliedStep(view View, id int64, step *plan.Step) (*wire.StepRecord, error) {
	status, err := StatusOf(view, id)
	if err != nil {
		return nil, err
	}
	record := Untouched(step)
	if goesWell(status) && status.Counts.Total() == 1 {
		record.State, record.Counts, record.Reused = status.State, status.Counts, status.Reused
	}
	jobs := StepJobs{view: view, workflow: id}
	if status.State == messages.State_STATE_SUCCEEDED || jobs.NextOpen(1) == 1 {
		record.Tried = 1
	}
	return record, nil
}

// impliesFinish reports whether the workflow's last version finished its one job without listing it.
func impliesFinish(view View, status *messages.WorkflowStatus) bool {
	return status.State == messages.State_STATE_SUCCEEDED && status.Counts.Total() == 1 && view.Get(Step(status.Id, 0)) == nil
}

// FirstJob reads the first job of a workflow's first step, without its attempts. It reports false unless that job was
// tried and has finished. It needs no plan.
func FirstJob(view View, workflow int64) (job Job, finished bool, err error) {
	// A success does not depend on the step's record, so this one stands in for it at first.
	jobs := StepJobs{view: view, workflow: workflow, record: &wire.StepRecord{Tried: 1}}
	key, value := jobs.seekDone(1)
	if key == nil {
		return Job{}, false, nil
	}
	job, err = jobs.readFrom(key, value, 1, true)
	if err != nil || job.State == messages.State_STATE_SUCCEEDED {
		return job, err == nil, err
	}
	step, err := Get[wire.StepRecord](view, Step(workflow, 0))
	if err != nil || step == nil {
		return job, err == nil, err
	}
	jobs.record = step
	job, err = jobs.readFrom(key, value, 1, true)
	return job, err == nil && job.State.Final(), err
}
