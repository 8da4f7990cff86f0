package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// This file is how a Workflow is paused and changed.

// setCommitted leaves the answer to the Prorater, because only that can warn of a step that no worker can run.
type setCommitted struct {
	call     *call
	response *messages.SetResponse
	// weight is zero unless the request set it.
	weight float64
	steps  []*plan.Step
}

func (w *workflow) pause(ctx actor.Context, c *call, request *messages.PauseRequest) {
	w.progress.Pause(!request.Undo)
	w.reply(ctx, func(status *messages.WorkflowStatus) { c.finish(&messages.PauseResponse{Status: status}, nil) })
}

func (w *workflow) set(ctx actor.Context, c *call, request *messages.SetRequest) {
	if w.progress.Over() {
		c.finish(nil, errTooLateToSet(c.workflow))
		return
	}
	steps, err := w.progress.Set(request.Step, request.Change)
	if err != nil {
		c.finish(nil, err)
		return
	}
	w.reply(ctx, func(status *messages.WorkflowStatus) {
		ctx.Send(w.deps.prorater, setCommitted{c, &messages.SetResponse{Status: status}, request.Change.GetWeight(), steps})
	})
}

func errTooLateToSet(id int64) error {
	return messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"workflow %d has ended or is stopping, so no job is left to change; retry takes the same settings for the jobs that it runs again", id)
}
