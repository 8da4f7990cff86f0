package worker

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"
)

type finish struct{}

// takesJobs reports whether the worker may start anything more. It asks the handle, so that no job starts after a call
// of Finish, even if its assignment is ahead of that call's message in the mailbox.
func (w *Actor) takesJobs() bool { return !w.leaving && !w.handle.finishing.Load() }

// beginFinishing tells the leader to send no more, and gives back all that has not started.
func (w *Actor) beginFinishing(ctx actor.Context) {
	w.finishing = true
	w.sendHeartbeat(ctx, false)
	for _, t := range w.byID.Values() {
		w.giveBack(t)
	}
	w.report(ctx)
	w.leaveIfDone(ctx)
}

// leaveIfFinished lets a finishing worker leave once there is nothing to gain by staying.
func (w *Actor) leaveIfFinished(ctx actor.Context) {
	if w.awaited != nil && w.awaited.isWorthWaitingFor() {
		return
	}
	// The newest task is likely to end last, so waiting for that one spares looking at all of them after each result.
	for _, t := range slices.Backward(w.byID.Values()) {
		if t.isWorthWaitingFor() {
			w.awaited = t
			return
		}
	}
	w.leave(ctx)
}

// isWorthWaitingFor reports whether the task may still give a result, or has one that is not yet committed. Leaving
// gives the others a few seconds.
func (t *task) isWorthWaitingFor() bool {
	if t.result != nil {
		return !t.result.Unstarted && !t.forgotten
	}
	return t.execution != nil && !t.stopping
}
