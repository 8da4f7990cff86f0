package actors

import (
	"cmp"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// A change is flushed once it has this many results or bytes. That bounds the size of one response of a watch.
	changeResults = 4096
	changeBytes   = 4 << 20
)

type (
	grantsMade struct {
		grants []placement.Grant
		// latch, if set, waits for the change that places the grants.
		latch *commit.Latch
	}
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
	// workflowRetired says that a workflow's end is committed. It goes to the LifecycleManager by way of the Prorater,
	// so that any grants that were on their way reach the Workflow, which gives them back, before it is stopped.
	workflowRetired struct{ status *messages.WorkflowStatus }
)

// firstChange is what is left for a Workflow to do of the change that Admission has written for its submit.
type firstChange struct {
	status        *messages.WorkflowStatus
	queue         placement.Update
	deferredReads []progress.DeferredRead
	latch         *commit.Latch
}

// workflow is a Workflow: the only writer of a live workflow's records. It tells the Prorater of a
// change at once, so that a result and the placement that it frees share a commit; everyone else
// hears after the commit.
type workflow struct {
	deps     *dependencies
	progress *progress.Workflow
	// first is set from a submit until the Workflow has started.
	first *firstChange
	// upstream counts the workflows that this one is after and that are not yet known to have succeeded.
	upstream int
	// startAlarm is nil unless the Workflow was spawned before its start time.
	startAlarm *alarm

	// next collects what must be done after the next change is committed.
	next           committed
	results, bytes int
	// flushDue says that a flushChange is already in the mailbox.
	flushDue bool
	// uncommitted counts the changes that the Journal has yet to report as committed.
	uncommitted int
	// published says that the cancellation has been sent to the CancellationObserver.
	published bool
	// counted holds the job counts that were last reported to the tally.
	counted *messages.Counts
	delays  delayTimer

	// deferred holds the requests that must wait until the Workflow stops. They then go back to the LifecycleManager.
	deferred []*call
	retired  bool
}

func (w *workflow) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		w.start(ctx)
	case *actor.Stopping:
		w.delays.Cancel()
		w.returnDeferred(ctx)
		w.cancelStartAlarm()
	case alarmRang:
		w.checkStartTime(ctx)
	case delayOver:
		w.wakeDelayed(ctx)
	case upstreamEnded:
		w.heardUpstream(ctx, message.status)
	case grantsMade:
		w.place(ctx, message)
	case recallAhead:
		w.next.orders.add(orderRecall, w.progress.Ahead()...)
		w.wantFlush(ctx)
	case movedUp:
		if w.progress.MoveUp(message.attempt, w.deps.Clock.Now()) {
			w.wantFlush(ctx)
		}
	case *wire.Result:
		w.accept(ctx, message)
	case progress.Move:
		w.move(ctx, message)
	case *wire.Checkpoint:
		w.save(ctx, message)
	case cancelWanted:
		w.progress.Cancel(w.deps.Clock.Now(), message.reason)
		w.wantFlush(ctx)
	case cancelChild:
		w.progress.CancelForJob(w.deps.Clock.Now(), message.reason)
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
	}
}

func (w *workflow) start(ctx actor.Context) {
	if w.first != nil {
		w.finishSubmit(ctx)
		w.checkStartTime(ctx)
		return
	}
	w.awaitStartTime(ctx)
	w.progress.AnchorDelays(w.deps.Clock.Now())
	if w.upstream == 0 {
		w.progress.Begin()
	}
	w.flush(ctx)
}

// finishSubmit offers the first jobs. Most workflows have nothing to do when their submit is committed, and do not ask
// to be told.
func (w *workflow) finishSubmit(ctx actor.Context) {
	first := w.first
	w.first = nil
	if len(first.deferredReads) > 0 || first.status.EndedAt != nil {
		w.uncommitted++
		ctx.Send(w.deps.journal, &change{to: ctx.Self(), then: &committed{status: first.status, deferredReads: first.deferredReads}})
	}
	first.queue = w.withInputsLocated(first.queue, nil)
	w.tellProrater(ctx, first.queue, first.latch)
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

func (w *workflow) place(ctx actor.Context, made grantsMade) {
	now := w.deps.Clock.Now()
	var gangs groups[int, placement.Grant]
	for _, grant := range made.grants {
		if w.progress.Plan().Steps[grant.Step].IsGang() {
			gangs.add(grant.Step, grant)
		} else if err := w.progress.Place(rareReads{w.deps}, now, grant); err != nil {
			panic(err)
		}
	}
	for step, places := range gangs.all {
		if w.progress.Reserve(places) {
			ctx.Send(w.deps.manager, forGang{gangKey{w.progress.ID(), step}, grantsMade{grants: places}})
		}
	}
	w.flushReleasing(ctx, made.latch)
}

func (w *workflow) accept(ctx actor.Context, result *wire.Result) {
	if attempt := w.progress.End(w.deps.Clock.Now(), result); attempt != nil {
		w.next.orders.add(orderAcknowledge, attempt)
		w.grow(ctx, frames.ResultSize(result))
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
	// With no attempt left there is no further result to wait for.
	if w.results >= changeResults || w.bytes >= changeBytes || w.progress.Idle() {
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
		w.deferred = append(w.deferred, c)
		return
	}
	switch request := c.request.(type) {
	case *messages.CancelRequest:
		if reason := cmp.Or(request.Reason, "cancelled on request"); c.from != nil {
			w.progress.CancelForJob(w.deps.Clock.Now(), reason)
		} else {
			w.progress.Cancel(w.deps.Clock.Now(), reason)
		}
		w.reply(ctx, func(status *messages.WorkflowStatus) { c.finish(&messages.CancelResponse{Status: status}, nil) })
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
		if w.progress.Over() {
			w.deferred = append(w.deferred, c)
		} else if reply := retry(w.progress, w.deps.Clock.Now(), c, request); reply != nil {
			w.reply(ctx, reply)
		}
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
}

// retry revives the jobs that it can, and returns a function that answers the call once that is committed. If the retry
// is refused, it answers the call itself and returns nil.
func retry(w *progress.Workflow, now time.Time, c *call, request *messages.RetryRequest) func(*messages.WorkflowStatus) {
	var revived int64
	var err error
	if c.from != nil {
		revived, err = w.Resubmit(now, c.from)
	} else {
		revived, err = w.Retry(now, request.Needs)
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

// wantFlush schedules a flush behind the messages that are already in the mailbox, so that they all join one change.
func (w *workflow) wantFlush(ctx actor.Context) {
	if !w.flushDue {
		w.flushDue = true
		ctx.Send(ctx.Self(), flushChange{})
	}
}

func (w *workflow) flush(ctx actor.Context) { w.flushReleasing(ctx, nil) }

// flushReleasing sends the Journal what has changed, along with the release of a Latch if there is one.
func (w *workflow) flushReleasing(ctx actor.Context, releases *commit.Latch) {
	w.progress.Eventful = w.deps.listeners.Any()
	made := w.progress.Flush(w.deps.Clock.Now())
	w.followDelays(ctx)
	for _, bar := range made.Bars {
		w.deps.Logger.Warn("a worker cannot start the jobs of a step, which go to others",
			"worker", bar.Worker, "workflow", w.progress.ID(), "step", bar.Step, "cause", bar.Reason)
	}
	var latch *commit.Latch
	if len(made.Writes) > 0 && !made.Queue.Empty() {
		latch = commit.NewLatch(1)
	}
	for _, rows := range made.Rows {
		ctx.Send(w.deps.journal, &change{writes: rows, latch: latch})
	}
	if then := w.takeNext(&made); then != nil {
		w.uncommitted++
		ctx.Send(w.deps.journal, &change{writes: made.Writes, to: ctx.Self(), then: then, latch: latch, releases: releases})
	} else if releases != nil {
		ctx.Send(w.deps.journal, &change{releases: releases})
	}
	if !made.Queue.Empty() {
		w.tellProrater(ctx, w.withInputsLocated(made.Queue, made.Rows), latch)
	}
	if len(made.EndedParents) > 0 {
		// The children's cancellations reach the Journal after this change, so they need not wait for its commit.
		ctx.Send(w.deps.manager, parentsEnded(made.EndedParents))
	}
}

// takeNext gives all that must wait for the commit of a change, or nil if there is nothing to commit or to wait for.
func (w *workflow) takeNext(made *progress.Change) *committed {
	w.next.orders.add(orderLaunch, made.Started...)
	if len(made.Writes)+len(made.DeferredReads)+len(made.Gangs)+len(w.next.orders.list)+len(w.next.replies) == 0 {
		return nil
	}
	then := w.next
	then.status = made.Status
	if then.status == nil {
		then.status = w.progress.Status()
	}
	then.deferredReads = made.DeferredReads
	then.events = made.Events
	then.orders.gangs = made.Gangs
	w.next = committed{}
	w.results = 0
	w.bytes = 0
	return &then
}

// withInputsLocated tells the offers of a staged workflow which large files their jobs read. The rows are those of the same change.
func (w *workflow) withInputsLocated(queue placement.Update, rows []records.Writes) placement.Update {
	if len(queue.Offers) == 0 || !w.progress.Plan().Spec.Stage {
		return queue
	}
	// Only this copy moves to the heap, so other workflows pay nothing.
	located := queue
	w.deps.mustRead(func(view View) error {
		w.progress.LocateInputs(view, &located, rows)
		return nil
	})
	return located
}

func (w *workflow) tellProrater(ctx actor.Context, queue placement.Update, latch *commit.Latch) {
	if w.deps.trial.HoldsBack(w.progress.ID()) {
		// Withhold the jobs during the trial. The rebuild that ends the trial offers them again.
		queue.Offers = nil
	}
	update := &queueUpdate{Update: queue, latch: latch}
	if !w.retired {
		update.from = ctx.Self()
	}
	ctx.Send(w.deps.prorater, update)
}

func (w *workflow) act(ctx actor.Context, done *committed) {
	status := done.status
	w.deps.tally.move(w.counted, status.Counts)
	w.counted = status.Counts
	w.uncommitted--
	if len(done.events) > 0 {
		w.deps.listeners.Tell(status.Id, &messages.EventsResponse{Jobs: done.events})
	}
	if len(done.orders.list)+len(done.orders.gangs) > 0 {
		done.orders.workflow = status.Id
		ctx.Send(w.deps.manager, &done.orders)
	}
	for _, deferred := range done.deferredReads {
		w.deps.mustRead(func(view View) error { return w.progress.Prepare(view, deferred) })
		w.wantFlush(ctx)
	}
	if status.CancelledAt != nil && !w.published {
		w.published = true
		ctx.Send(w.deps.manager, publish{&messages.Cancelled{Workflow: status.Id, At: status.CancelledAt, Reason: status.Reason}})
	}
	for _, reply := range done.replies {
		reply(status)
	}
	w.deps.watchers.Changed(status.Id, status.EndedAt != nil)
	if status.EndedAt != nil && w.uncommitted == 0 && !w.retired {
		w.retired = true
		ctx.Send(w.deps.prorater, workflowRetired{status})
	}
}
