package actors

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/internal/frames"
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
	grantsMade struct {
		grants  []placement.Grant
		edition int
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

	// standstill is set while a request about some of the jobs waits for the store.
	standstill *standstill
	// deferred holds the requests that must wait until the Workflow, or a cancelled gang, has stopped. They then go back to the
	// LifecycleManager.
	deferred []*call
	retired  bool
}

func (w *workflow) Receive(ctx actor.Context) { w.receive(ctx, ctx.Message()) }

func (w *workflow) receive(ctx actor.Context, message any) {
	if w.standstill != nil {
		w.receiveStill(ctx, message)
	} else {
		w.handle(ctx, message)
	}
}

func (w *workflow) handle(ctx actor.Context, message any) {
	switch message := message.(type) {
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
	if made.edition != w.progress.Edition() {
		w.progress.TurnDown(made.grants)
		w.flushReleasing(ctx, made.latch)
		return
	}
	w.progress.Granted(made.grants[0].Attempt)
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
