package jobfiles

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Committed is the history of a workflow as a view shows it.
type Committed struct {
	View     records.View
	Workflow int64
}

// recordOf reads the record of a step that has children. Only in a workflow of one job can a record be implied.
func (c Committed) recordOf(step *plan.Step) (*wire.StepRecord, error) {
	return records.Get[wire.StepRecord](c.View, records.Step(c.Workflow, step.Number))
}

// Made implements [History].
func (c Committed) Made(step *plan.Step) ([]byte, error) {
	record, err := c.recordOf(step)
	return record.GetMade(), err
}

// EachSuccess implements [History].
func (c Committed) EachSuccess(step *plan.Step, visit func(index int64, item []string) error) error {
	record, err := c.recordOf(step)
	if record == nil {
		return err
	}
	var items records.Items
	jobs := records.JobsOf(c.View, c.Workflow, step.Number, record)
	total := record.Counts.Total()
	for index := int64(1); index <= total; index++ {
		if record.Counts.Succeeded < total {
			job, err := jobs.Read(index, true)
			if err != nil {
				return err
			}
			if job.State != messages.State_STATE_SUCCEEDED {
				continue
			}
		}
		item, err := items.Of(c.View, c.Workflow, step, index)
		if err != nil {
			return err
		}
		if err := visit(index, item); err != nil {
			return err
		}
	}
	return nil
}

// Supposed is the history of a workflow that has not run, supposing that every job succeeds. It knows no sums, and can
// be asked only about steps whose items are in the plan.
type Supposed struct{}

// Made implements [History].
func (Supposed) Made(*plan.Step) ([]byte, error) { return nil, nil }

// EachSuccess implements [History].
func (Supposed) EachSuccess(step *plan.Step, visit func(index int64, item []string) error) error {
	for index := int64(1); index <= step.Jobs; index++ {
		item, err := step.Item(index, nil)
		if err != nil {
			return err
		}
		if err := visit(index, item); err != nil {
			return err
		}
	}
	return nil
}
