package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// This file is how a Workflow commits a change, and acts once that is done.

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
	for _, step := range made.RevisedGangs {
		ctx.Send(w.deps.manager, forGang{gangKey{w.progress.ID(), step.Number}, gangRevised{step}})
	}
	if len(made.EndedParents) > 0 {
		// The children's cancellations reach the Journal after this change, so they need not wait for its commit.
		ctx.Send(w.deps.manager, parentsEnded(made.EndedParents))
	}
}

// takeNext gives all that must wait for the commit of a change, or nil if there is nothing to commit or to wait for.
func (w *workflow) takeNext(made *progress.Change) *committed {
	w.next.orders.add(orderLaunch, made.Started...)
	w.next.orders.add(orderRecall, made.Recalled...)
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
	w.deps.tally.Move(w.counted, status.Counts)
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
	if len(w.deferred) > 0 && w.mayRetry() {
		w.returnDeferred(ctx)
	}
	w.deps.watchers.Changed(status.Id, status.EndedAt != nil)
	if status.EndedAt != nil && w.uncommitted == 0 && !w.retired {
		w.retired = true
		ctx.Send(w.deps.prorater, workflowRetired{status})
	}
}
