package family

import (
	"iter"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// lineage yields a workflow's status, and then those of its ancestors up to the first that is no longer stored.
func lineage(view records.View, id int64) iter.Seq2[*messages.WorkflowStatus, error] {
	return func(yield func(*messages.WorkflowStatus, error) bool) {
		for id != 0 {
			status, err := records.Get[messages.WorkflowStatus](view, records.Status(id))
			if status == nil && err == nil || !yield(status, err) {
				return
			}
			id = status.GetParent().GetWorkflow()
		}
	}
}

// Reach refuses a workflow that is not one of the job's descendants. The refusal is the same whether or not it exists.
func (p Parent) Reach(view records.View, id int64) error {
	for status, err := range lineage(view, id) {
		if err != nil {
			return err
		}
		if ParentOf(status) == p {
			return nil
		}
	}
	return messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "there is no workflow %d among this job's descendants", id)
}

// CheckDepth refuses a child that would have too many ancestors.
func (p Parent) CheckDepth(view records.View) error {
	ancestors := 0
	for _, err := range lineage(view, p.Workflow) {
		if err != nil {
			return err
		}
		ancestors++
	}
	if ancestors > messages.MaxDepth {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "the child would have more than the limit of %d ancestors", messages.MaxDepth)
	}
	return nil
}

// Keeper gives the live workflow for whose sake a child must be kept, or zero. That is its parent's. If the parent ended
// without succeeding it is the parent's own keeper, which may retry it, and it must then find its children.
func Keeper(view records.View, child *messages.WorkflowStatus, isLive func(id int64) bool) int64 {
	for ancestor, err := range lineage(view, child.GetParent().GetWorkflow()) {
		switch {
		case err != nil:
			return 0
		case isLive(ancestor.Id):
			return ancestor.Id
		case ancestor.State == messages.State_STATE_SUCCEEDED:
			return 0
		}
	}
	return 0
}
