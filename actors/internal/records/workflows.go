package records

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Resolve returns the id of the workflow that ref names. If ref holds an id, it is returned without checking
// that the workflow exists.
func Resolve(view View, ref *messages.WorkflowRef) (int64, error) {
	latest := func(prefix Key, missing, name string) (id int64, err error) {
		view.Scan(prefix, prefix.End(), func(key, _ []byte) bool {
			// A name with a NUL byte in it can match the start of another name's key.
			if len(key) == len(prefix)+8 {
				id = ^LastID(key)
			}
			return id == 0
		})
		if id == 0 {
			return 0, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, missing, name)
		}
		return id, nil
	}
	switch {
	case ref.GetId() != 0:
		return ref.Id, nil
	case ref.GetKey() != "":
		if id, _ := Keyed(view, ref.Key); id != 0 {
			return id, nil
		}
		return 0, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "no workflow has the key %q", ref.Key)
	case ref.GetName() != "":
		return latest(AllNamed(ref.Name), "no workflow is named %q", ref.Name)
	case ref.GetSubmitter() != "":
		return latest(AllBy(ref.Submitter), "%s has submitted no workflow", ref.Submitter)
	}
	return 0, messages.Refuse(messages.Refusal_CODE_INVALID, "name a workflow by its id, name, key or submitter")
}

// Keyed gives the workflow that was submitted with an idempotency key, and its digest; or zero.
func Keyed(view View, key string) (id int64, digest []byte) {
	value := view.Get(Idempotent(key))
	if len(value) < 8 {
		return 0, nil
	}
	return LastID(value), value[:len(value)-8]
}

// Find reads the status of the workflow that ref names.
func Find(view View, ref *messages.WorkflowRef) (*messages.WorkflowStatus, error) {
	id, err := Resolve(view, ref)
	if err != nil {
		return nil, err
	}
	return StatusOf(view, id)
}

// StatusOf reads a workflow's status. If there is none, the refusal's code distinguishes a workflow that was
// forgotten from one that never existed or that a restore lost.
func StatusOf(view View, id int64) (*messages.WorkflowStatus, error) {
	status, err := Get[messages.WorkflowStatus](view, Status(id))
	if status != nil || err != nil {
		return status, err
	}
	cluster, err := Get[wire.ClusterRecord](view, Cluster())
	if err != nil {
		return nil, err
	}
	existed := id > 0 && id <= cluster.GetLastWorkflow()
	for _, lost := range cluster.GetLostWorkflows() {
		existed = existed && (id < lost.First || id > lost.Last)
	}
	if existed {
		return nil, messages.Refuse(messages.Refusal_CODE_FORGOTTEN, "workflow %d has been forgotten", id)
	}
	return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "there is no workflow %d", id)
}

// PlanOf reads and compiles a workflow.
func PlanOf(view View, id int64) (*plan.Plan, error) {
	spec, err := Get[messages.Workflow](view, Spec(id))
	if err != nil {
		return nil, err
	}
	compiled, err := plan.Compile(spec)
	if err != nil {
		return nil, Damaged(Spec(id), err.Error())
	}
	return compiled, nil
}

// Untouched is the record of a step to which nothing has happened.
func Untouched(step *plan.Step) *wire.StepRecord {
	record := &wire.StepRecord{State: messages.State_STATE_WAITING, Counts: &messages.Counts{Waiting: step.Jobs}}
	if step.IsGang() {
		record.Gang = &wire.GangRecord{Status: &messages.GangStatus{}}
	}
	return record
}

// StepRecordOf reads the progress of a step.
func StepRecordOf(view View, id int64, p *plan.Plan, step int) (*wire.StepRecord, error) {
	record, err := Get[wire.StepRecord](view, Step(id, step))
	switch {
	case record != nil || err != nil:
		return record, err
	case isOneJob(p):
		return impliedStep(view, id, p.Steps[step])
	}
	return Untouched(p.Steps[step]), nil
}
