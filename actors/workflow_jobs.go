package actors

import (
	"cmp"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/messages"
)

// This file is how a Workflow cancels and retries some of its jobs. It has to count them, and its finished jobs are only in
// the store. So it stands still until all that it has changed is committed, and then reads a snapshot that agrees with its memory.

// standstill is a request that waits for the store to catch up, and the messages that have come since.
type standstill struct {
	call *call
	held []any
}

func (w *workflow) standStill(ctx actor.Context, c *call) {
	w.standstill = &standstill{call: c}
	// An empty reply makes sure of a round through the Journal, since the submit itself may be uncommitted.
	w.reply(ctx, func(*messages.WorkflowStatus) {})
}

// receiveStill handles only the messages that bring the store up to date.
func (w *workflow) receiveStill(ctx actor.Context, message any) {
	still := w.standstill
	switch message := message.(type) {
	case *committed, flushChange:
		w.handle(ctx, message)
	case actor.AutoReceiveMessage:
		w.handle(ctx, message)
		return
	case grantsMade:
		// The commit that is awaited may itself be waiting for this Latch.
		ctx.Send(w.deps.journal, &change{releases: message.latch})
		message.latch = nil
		still.held = append(still.held, message)
	default:
		still.held = append(still.held, message)
	}
	if w.uncommitted > 0 || w.flushDue {
		return
	}
	w.standstill = nil
	w.serveJobs(ctx, still.call)
	for _, message := range still.held {
		w.receive(ctx, message)
	}
}

func (w *workflow) serveJobs(ctx actor.Context, c *call) {
	request, cancels := c.request.(*messages.CancelJobsRequest)
	switch {
	case c.isFinished():
	case w.retired:
		w.deferred = append(w.deferred, c)
	case cancels:
		w.cancelJobs(ctx, c, request)
	default:
		w.retry(ctx, c)
	}
}

func (w *workflow) cancelJobs(ctx actor.Context, c *call, request *messages.CancelJobsRequest) {
	w.deps.mustRead(func(view View) error {
		reason := cmp.Or(request.Reason, cancelledOnRequest)
		count, stops, err := w.progress.CancelJobs(view, w.deps.Clock.Now(), request.Jobs, request.OnlyWaiting, reason)
		if err != nil {
			c.finish(nil, err)
			return nil
		}
		w.next.orders.abortPicked(w.progress, stops)
		w.next.replies = append(w.next.replies, func(status *messages.WorkflowStatus) {
			c.finish(&messages.CancelJobsResponse{Status: status, Cancelled: count}, nil)
		})
		return nil
	})
	w.flush(ctx)
}
