package query

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// Standing is whether a step has ended, and the status of its workflow at that moment.
type Standing struct {
	Workflow *messages.WorkflowStatus
	Ended    bool
}

// StandingOf reads where the named step stands.
func (j *Jobs) StandingOf(view records.View, name string) (Standing, error) {
	step, err := j.step(name)
	if err != nil {
		return Standing{}, err
	}
	status, err := records.StatusOf(view, j.ID)
	if err != nil {
		return Standing{}, err
	}
	progress, err := records.StepRecordOf(view, j.ID, j.Plan, step.Number)
	return Standing{Workflow: status, Ended: status.EndedAt != nil || progress.GetState().Final()}, err
}

func (j *Jobs) step(name string) (*plan.Step, error) {
	step := j.Plan.Step(name)
	if step == nil {
		return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "workflow %d has no step %q", j.ID, name)
	}
	return step, nil
}
