package actors

import (
	"fmt"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file is the actors' part in children. Only a parent's Workflow knows whether its job has ended, and only Admission
// knows all of its children. So before a child is submitted or revived, the Workflow sends Admission parentOpened, and when
// the job ends it sends parentsEnded by the same route. Admission lets a child in only between the two, and answers the
// second by cancelling all that it let in. None of this is stored: a build cancels any child whose parent has ended.

type (
	// identifyCaller is the request of a call that asks a Workflow whether an attempt is its job's running one.
	identifyCaller struct {
		caller *wire.Caller
		// submits says that the attempt is about to submit a child.
		submits bool
		// attempt is the answer.
		attempt *progress.Attempt
	}
	// openParent is the request of a call that must succeed before a child is retried.
	openParent struct {
		parent family.Parent
		child  int64
	}

	parentOpened family.Parent
	parentsEnded []family.Parent
	// cancelChildren goes from Admission to the LifecycleManager, and so cannot overtake the spawning of a child.
	cancelChildren struct {
		children []int64
		reason   string
	}
	cancelChild struct{ reason string }
)

var errNotRunning = messages.Refuse(messages.Refusal_CODE_DENIED, "this attempt is no longer running, as far as the cluster knows")

func errKept(child, keeper int64) error {
	return messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"workflow %d descends from workflow %d, which has not ended and may need it; wait for that one or cancel it first", child, keeper)
}

func (r openParent) refusal() error {
	return messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"workflow %d is a child of %v, which is not running; retry workflow %d, which retries the children that it needs",
		r.child, r.parent, r.parent.Workflow)
}

func (w *workflow) identify(ctx actor.Context, c *call, request *identifyCaller) {
	attempt := w.progress.Identify(request.caller)
	if attempt == nil {
		c.finish(nil, errNotRunning)
		return
	}
	if request.submits {
		w.progress.WatchParent(attempt.AsParent())
		ctx.Send(w.deps.manager, parentOpened(attempt.AsParent()))
	}
	request.attempt = attempt
	c.finish(nil, nil)
}

func (w *workflow) openParent(ctx actor.Context, c *call, request openParent) {
	if ended := w.progress.WatchParents(request.parent); len(ended) > 0 {
		c.finish(nil, request.refusal())
		return
	}
	ctx.Send(w.deps.manager, parentOpened(request.parent))
	c.finish(nil, nil)
}

// checkParent refuses a child whose parent has ended since it was opened, or was opened before a rebuild. The request is to
// be sent again, so that the parent's Workflow says which.
func (a *admission) checkParent(parent family.Parent) error {
	if parent.Workflow == 0 || a.catalog.families.IsOpen(parent) {
		return nil
	}
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "%v may have ended", parent)
}

func (a *admission) closeParents(ctx actor.Context, parents parentsEnded) {
	for _, parent := range parents {
		if children := a.catalog.families.Close(parent); len(children) > 0 {
			ctx.Send(ctx.Parent(), cancelChildren{children, fmt.Sprintf("its parent, %v, has ended", parent)})
		}
	}
}

func (m *lifecycleManager) cancelChildren(ctx actor.Context, message cancelChildren) {
	for _, id := range message.children {
		if live := m.registry.workflows[id]; live != nil {
			ctx.Send(live.pid, cancelChild{message.reason})
		}
	}
}

// adoptParents has the workflows of a build watch the parents of its live children, and gives those that have ended.
func adoptParents(live []*progress.Workflow) (ended parentsEnded) {
	byWorkflow := map[int64][]family.Parent{}
	for _, w := range live {
		if parent := w.Parent(); parent.Workflow != 0 {
			byWorkflow[parent.Workflow] = append(byWorkflow[parent.Workflow], parent)
		}
	}
	for _, w := range live {
		if parents := byWorkflow[w.ID()]; parents != nil {
			byWorkflow[w.ID()] = w.WatchParents(parents...)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byWorkflow)) {
		ended = append(ended, byWorkflow[id]...)
	}
	return ended
}
