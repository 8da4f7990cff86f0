package actors

import (
	"cmp"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
)

// This file is how a Workflow answers the requests that are about it.

const cancelledOnRequest = "cancelled on request"

func (w *workflow) serve(ctx actor.Context, c *call) {
	if w.retired {
		w.deferred = append(w.deferred, c)
		return
	}
	switch request := c.request.(type) {
	case *messages.CancelRequest:
		if reason := cmp.Or(request.Reason, cancelledOnRequest); c.from != nil {
			w.progress.CancelForJob(w.deps.Clock.Now(), reason)
		} else {
			w.progress.Cancel(w.deps.Clock.Now(), reason)
		}
		w.reply(ctx, func(status *messages.WorkflowStatus) { c.finish(&messages.CancelResponse{Status: status}, nil) })
	case *messages.PauseRequest:
		w.pause(ctx, c, request)
	case *messages.SetRequest:
		w.set(ctx, c, request)
	case *identifyCaller:
		w.identify(ctx, c, request)
	case openParent:
		w.openParent(ctx, c, request)
	case *messages.ForgetRequest:
		if w.progress.Status().EndedAt != nil {
			w.deferred = append(w.deferred, c)
		} else {
			refuseForget(c, w.progress.ID())
		}
	case *messages.RetryRequest:
		w.retry(ctx, c)
	case *messages.CancelJobsRequest, *messages.RetryJobsRequest:
		w.standStill(ctx, c)
	}
}

func (w *workflow) mayRetry() bool { return !w.progress.Over() && !w.progress.IsStoppingAGang() }

func (w *workflow) retry(ctx actor.Context, c *call) {
	if !w.mayRetry() {
		w.deferred = append(w.deferred, c)
		return
	}
	var reply func(*messages.WorkflowStatus)
	w.deps.mustRead(func(view View) error {
		reply = retry(view, w.progress, w.deps.Clock.Now(), c)
		return nil
	})
	if reply != nil {
		w.reply(ctx, reply)
	}
}

// refuseForget refuses a request to forget either the live workflow itself or a workflow that it is after.
func refuseForget(c *call, live int64) {
	if c.workflow == live {
		c.finish(nil, messages.Refuse(messages.Refusal_CODE_CONFLICT, "workflow %d has not ended; cancel it, and wait for its jobs to stop", live))
	} else {
		c.finish(nil, messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"workflow %d is after workflow %d and has not ended; wait for it or cancel it first", live, c.workflow))
	}
}

func (w *workflow) returnDeferred(ctx actor.Context) {
	for _, c := range w.deferred {
		ctx.Send(w.deps.manager, c)
	}
	w.deferred = nil
}

// retry revives the jobs that it can, and returns a function that answers the call once that is committed. If the retry
// is refused, it answers the call itself and returns nil.
func retry(view View, w *progress.Workflow, now time.Time, c *call) func(*messages.WorkflowStatus) {
	var revived int64
	var err error
	switch some, isForJobs := c.request.(*messages.RetryJobsRequest); {
	case c.from != nil:
		revived, err = w.Resubmit(now, c.from)
	case !isForJobs:
		revived, err = w.Retry(now, c.request.(*messages.RetryRequest).Needs)
	case some.Jobs == nil:
		revived, err = w.RetryChanged(now, some.Change)
	default:
		revived, err = w.RetryJobs(view, now, some.Jobs, some.Change)
	}
	if err != nil {
		c.finish(nil, err)
		return nil
	}
	return func(status *messages.WorkflowStatus) {
		c.finish(&messages.RetryResponse{Status: status, Revived: revived}, nil)
	}
}

func (w *workflow) reply(ctx actor.Context, reply func(*messages.WorkflowStatus)) {
	w.next.replies = append(w.next.replies, reply)
	w.flush(ctx)
}
