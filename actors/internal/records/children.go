package records

import (
	"slices"

	"github.com/muster/muster/messages"
)

// Child is the key of a child's ChildRecord.
func Child(id int64) Key { return key('g').text("c").id(id) }

func liveChildren(parent int64) Key { return key('g').text("l").id(parent) }
func allHeld() Key                  { return key('g').text("h") }
func heldBy(keeper int64) Key       { return allHeld().id(keeper) }

// AddLiveChild notes that a workflow has not ended, if it is a child.
func (w *Writes) AddLiveChild(status *messages.WorkflowStatus) {
	if parent := status.Parent; parent != nil {
		w.Set(liveChildren(parent.Workflow).id(status.Id), []byte(parent.Step))
	}
}

func (w *Writes) removeLiveChild(status *messages.WorkflowStatus) {
	if parent := status.Parent; parent != nil {
		w.Delete(liveChildren(parent.Workflow).id(status.Id))
	}
}

// EachLiveChild visits the children of a workflow's jobs that have not ended, oldest first, each with its parent's step.
func EachLiveChild(view View, parent int64, visit func(child int64, step string)) {
	view.Scan(liveChildren(parent), liveChildren(parent).End(), func(key, value []byte) bool {
		visit(LastID(key), string(value))
		return true
	})
}

// Hold takes a child that has expired off the list of ended workflows, so that no sweep meets it again while its keeper lives.
func (w *Writes) Hold(child *messages.WorkflowStatus, keeper int64) {
	w.Delete(EndedKey(child))
	w.Set(heldBy(keeper).id(child.Id), nil)
}

// ReleaseHeld undoes [Writes.Hold] for up to limit children whose keepers have ended. It takes one seek for each keeper that
// has not.
func (w *Writes) ReleaseHeld(view View, isLive func(id int64) bool, limit int) {
	for from := allHeld(); from != nil; {
		start := from
		from = nil
		view.Scan(start, allHeld().End(), func(key, _ []byte) bool {
			keeper := LastID(key[:len(key)-8])
			if isLive(keeper) {
				from = heldBy(keeper).End()
				return false
			}
			w.Delete(slices.Clone(key))
			// It may have been forgotten or retried meanwhile.
			if child, _ := StatusOf(view, LastID(key)); child.GetEndedAt() != nil {
				w.listAsEnded(child)
			}
			limit--
			return limit > 0
		})
	}
}
