package actors

import (
	"cmp"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// A change is flushed once it has this many results or bytes. That bounds the size of one response of a watch.
	changeResults = 4096
	changeBytes   = 4 << 20
)

type (
	grantsMade  struct{ grants []placement.Grant }
	recallAhead struct{}
	// upstreamEnded reports the end of a workflow that this one is after.
	upstreamEnded struct{ status *messages.WorkflowStatus }
	cancelWanted  struct{ reason string }
	flushChange   struct{}
	// committed comes back from the Journal once a change of this workflow is committed. It holds everything that had
	// to wait for that commit.
	committed struct {
		status        *messages.WorkflowStatus
		deferredReads []progress.DeferredRead
		events        []*messages.JobEvent
		orders        orders
		replies       []func(*messages.WorkflowStatus)
	}
)

// workflow is a Workflow: the only writer of a live workflow's records. It tells the Prorater of a
// change at once, so that a result and the placement that it frees share a commit; everyone else
// hears after the commit.
type workflow struct {
	deps     *dependencies
	progress *progress.Workflow
	observer *actor.PID
	// upstream counts the workflows that this one is after and that are not yet known to have succeeded.
	upstream int

	// next collects what must be done after the next change is committed.
	next           committed
	results, bytes int
	// flushDue says that a flushChange is already in the mailbox. changeDue says that the Journal may hold a lazy
	// change, so the next flush must send it a change even if that is empty.
	flushDue, changeDue bool
	uncommitted         int
	// status is the workflow's status as of the last commit.
	status    *messages.WorkflowStatus
	published bool
	// counted holds the job counts that were last reported to the tally.
	counted *messages.Counts

	// deferred holds the requests that must wait until the Workflow retires. They then go back to the LifecycleManager.
	deferred         []*call
	leaving, retired bool
}

func (w *workflow) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		w.start(ctx)
	case upstreamEnded:
		w.heardUpstream(ctx, message.status)
	case grantsMade:
		w.place(ctx, message.grants)
	case recallAhead:
		w.next.orders.add(orderRecall, w.progress.Ahead()...)
		w.wantFlush(ctx)
	case *wire.Result:
		w.accept(ctx, message)
	case progress.Move:
		w.move(ctx, message)
	case *wire.Checkpoint:
		w.save(ctx, message)
	case cancelWanted:
		w.progress.Cancel(w.deps.Clock.Now(), message.reason)
		w.wantFlush(ctx)
	case *messages.Cancelled:
		w.abortAll(ctx, message)
	case *call:
		w.serve(ctx, message)
	case flushChange:
		w.flushDue = false
		w.flush(ctx)
	case *committed:
		w.act(ctx, message)
	case drainGrants:
		w.retire(ctx)
	}
}

func (w *workflow) start(ctx actor.Context) {
	ctx.Send(w.observer, subscribe{ctx.Self()})
	if w.upstream == 0 {
		w.progress.Begin()
	}
	// Always send a first change, because the submit's lazy change is waiting for one. The empty reply makes the
	// Journal report the commit, which is what sets w.status.
	w.changeDue = true
	w.next.replies = append(w.next.replies, func(*messages.WorkflowStatus) {})
	w.flush(ctx)
}

func (w *workflow) heardUpstream(ctx actor.Context, status *messages.WorkflowStatus) {
	if status.State != messages.State_STATE_SUCCEEDED {
		w.progress.Skip(fmt.Sprintf("it is after workflow %d, which ended as %s: %s", status.Id, status.State.Word(), status.Reason))
	} else {
		w.upstream--
		if w.upstream == 0 {
			w.progress.Begin()
		}
	}
	w.wantFlush(ctx)
}

func (w *workflow) place(ctx actor.Context, grants []placement.Grant) {
	now := w.deps.Clock.Now()
	var gangs groups[int, placement.Grant]
	w.deps.mustRead(func(view View) error {
		for _, grant := range grants {
			if w.progress.Plan().Steps[grant.Step].IsGang() {
				gangs.add(grant.Step, grant)
			} else if err := w.progress.Place(view, now, grant); err != nil {
				return err
			}
		}
		return nil
	})
	for step, places := range gangs.all {
		if w.progress.Reserve(places) {
			ctx.Send(w.deps.manager, forGang{gangKey{w.progress.ID(), step}, grantsMade{places}})
		}
	}
	w.changeDue = true
	w.flush(ctx)
}

func (w *workflow) accept(ctx actor.Context, result *wire.Result) {
	if attempt := w.progress.End(w.deps.Clock.Now(), result); attempt != nil {
		w.next.orders.add(orderAcknowledge, attempt)
		w.grow(ctx, len(result.Value)+len(result.StderrTail))
	}
}

func (w *workflow) move(ctx actor.Context, move progress.Move) {
	w.deps.mustRead(func(view View) error {
		ended, stops, err := w.progress.Make(view, w.deps.Clock.Now(), move)
		if ended != nil {
			w.next.orders.add(orderAcknowledge, ended)
		}
		if move.Record.Status.Phase == messages.GangStatus_PHASE_FINISHING {
			w.next.orders.abort(messages.Outcome_OUTCOME_SUCCEEDED, "", stops)
		} else {
			w.next.orders.abort(messages.Outcome_OUTCOME_CANCELLED, "its gang is stopping: "+move.Record.Status.Cause, stops)
		}
		return err
	})
	// Flush each move separately. The Prorater applies the parts of an update in a fixed order, which could reorder two
	// moves.
	w.flush(ctx)
}

func (w *workflow) save(ctx actor.Context, checkpoint *wire.Checkpoint) {
	if attempt := w.progress.Checkpoint(checkpoint); attempt != nil {
		w.next.orders.list = append(w.next.orders.list, order{kind: orderSaved, attempt: attempt, sequence: checkpoint.Sequence})
		w.grow(ctx, len(checkpoint.Value))
	}
}

func (w *workflow) grow(ctx actor.Context, bytes int) {
	w.results++
	w.bytes += bytes
	if w.results >= changeResults || w.bytes >= changeBytes {
		w.flush(ctx)
	} else {
		w.wantFlush(ctx)
	}
}

// abortAll orders every running attempt to stop. The orders go through the Journal only so that they cannot overtake
// launches that are still waiting for their commit.
func (w *workflow) abortAll(ctx actor.Context, cancelled *messages.Cancelled) {
	w.next.orders.abort(messages.Outcome_OUTCOME_CANCELLED, cancelled.Reason, w.progress.Running())
	w.wantFlush(ctx)
}

func (w *workflow) serve(ctx actor.Context, c *call) {
	if w.retired {
		ctx.Send(w.deps.manager, c)
		return
	}
	switch request := c.request.(type) {
	case *messages.CancelRequest:
		w.progress.Cancel(w.deps.Clock.Now(), cmp.Or(request.Reason, "cancelled on request"))
		w.reply(ctx, func(status *messages.WorkflowStatus) { c.finish(&messages.CancelResponse{Status: status}, nil) })
	case *messages.ForgetRequest:
		if w.progress.Status().EndedAt != nil {
			w.deferred = append(w.deferred, c)
		} else {
			refuseForget(c, w.progress.ID())
		}
	case *messages.RetryRequest:
		if w.progress.Over() {
			w.deferred = append(w.deferred, c)
		} else if reply := retry(w.progress, w.deps.Clock.Now(), c, request); reply != nil {
			w.reply(ctx, reply)
		}
	}
}

// retry revives the jobs that it can, and returns a function that answers the call once that is committed. If the retry
// is refused, it answers the call itself and returns nil.
func retry(w *progress.Workflow, now time.Time, c *call, request *messages.RetryRequest) func(*messages.WorkflowStatus) {
	revived, err := w.Retry(now, request.Needs)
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

// wantFlush schedules a flush behind the messages that are already in the mailbox, so that they all join one change.
func (w *workflow) wantFlush(ctx actor.Context) {
	if !w.flushDue {
		w.flushDue = true
		ctx.Send(ctx.Self(), flushChange{})
	}
}

func (w *workflow) flush(ctx actor.Context) {
	w.progress.Eventful = w.deps.listeners.Any()
	made, then := w.progress.Flush(w.deps.Clock.Now()), w.next
	then.status, then.deferredReads, then.events, then.orders.gangs = made.Status, made.DeferredReads, made.Events, made.Gangs
	then.orders.add(orderLaunch, made.Started...)
	for _, bar := range made.Bars {
		w.deps.Logger.Warn("a worker cannot start the jobs of a step, which go to others",
			"worker", bar.Worker, "workflow", w.progress.ID(), "step", bar.Step, "cause", bar.Reason)
	}
	for _, rows := range made.Rows {
		ctx.Send(w.deps.journal, &change{writes: rows, lazy: true})
	}
	if w.deps.trial.HoldsBack(w.progress.ID()) {
		// Withhold the jobs during the trial. The rebuild that ends the trial offers them again.
		made.Queue.Offers = nil
	}
	c := &change{writes: made.Writes, lazy: !made.Queue.Empty()}
	if len(made.Writes)+len(then.orders.list)+len(made.Gangs)+len(then.replies) > 0 {
		if then.status == nil {
			then.status = w.progress.Status()
		}
		c.to, c.then = ctx.Self(), &then
		w.uncommitted++
	}
	if c.then != nil || w.changeDue {
		ctx.Send(w.deps.journal, c)
	}
	if c.lazy {
		ctx.Send(w.deps.prorater, &queueUpdate{made.Queue, ctx.Self()})
	}
	w.next, w.results, w.bytes, w.changeDue = committed{}, 0, 0, false
}

func (w *workflow) act(ctx actor.Context, done *committed) {
	w.deps.tally.move(w.counted, done.status.Counts)
	w.status, w.counted = done.status, done.status.Counts
	w.uncommitted--
	if len(done.events) > 0 {
		w.deps.listeners.Tell(w.status.Id, &messages.EventsResponse{Jobs: done.events})
	}
	if len(done.orders.list)+len(done.orders.gangs) > 0 {
		done.orders.workflow = w.status.Id
		ctx.Send(w.deps.manager, &done.orders)
	}
	for _, deferred := range done.deferredReads {
		w.deps.mustRead(func(view View) error { return w.progress.Prepare(view, deferred) })
		w.wantFlush(ctx)
	}
	if at := w.status.CancelledAt; at != nil && !w.published {
		w.published = true
		ctx.Send(w.observer, publish{&messages.Cancelled{Workflow: w.status.Id, At: at, Reason: w.status.Reason}})
	}
	for _, reply := range done.replies {
		reply(w.status)
	}
	w.deps.watchers.Changed(w.status.Id, w.status.EndedAt != nil)
	if w.status.EndedAt != nil && w.uncommitted == 0 && !w.leaving {
		w.leaving = true
		ctx.Send(w.deps.prorater, drainGrants{w.status.Id, ctx.Self()})
	}
}

func (w *workflow) retire(ctx actor.Context) {
	if w.uncommitted > 0 {
		w.leaving = false
		return
	}
	w.retired = true
	ctx.Send(w.deps.manager, workflowRetired{w.status})
	for _, c := range w.deferred {
		ctx.Send(w.deps.manager, c)
	}
	w.deferred = nil
}
