package worker

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
)

// parkedGrace is how long a finishing worker stays for parked tasks once nothing else is left. That is time for a parent to
// hear of a child that has just ended. Its other children may never start while this worker is the only one, and a parent
// that is handed back finds them again.
const parkedGrace = time.Second

type (
	finish    struct{}
	graceOver struct{}
)

// finisher is the state of a worker that is to leave once its running jobs have ended.
type finisher struct {
	finishing bool
	// awaited is a task that was worth waiting for when the worker last looked.
	awaited *task
	// leaveAt is set while only parked tasks are left.
	leaveAt    time.Time
	graceTimer seam.Timer
}

// takesJobs reports whether the worker may start anything more. It asks the handle, so that no job starts after a call
// of Finish, even if its assignment is ahead of that call's message in the mailbox.
func (w *Actor) takesJobs() bool { return !w.leaving && !w.handle.finishing.Load() }

// beginFinishing tells the leader to send no more, and gives back all that has not started.
func (w *Actor) beginFinishing(ctx actor.Context) {
	w.finishing = true
	w.leaveAt = time.Time{}
	w.sendHeartbeat(ctx, false)
	for _, t := range w.byID.Values() {
		w.giveBack(t)
	}
	w.report(ctx)
	w.leaveIfDone(ctx)
}

// leaveIfFinished lets a finishing worker leave once there is nothing to gain by staying.
func (w *Actor) leaveIfFinished(ctx actor.Context) {
	now := w.Clock.Now()
	switch {
	case w.hasTaskWorthWaitingFor():
		w.leaveAt = time.Time{}
	case w.parkedCount > 0 && w.leaveAt.IsZero():
		w.leaveAt = now.Add(parkedGrace)
		w.graceTimer.Set(w.Runtime, parkedGrace, ctx.Self(), graceOver{})
	case w.parkedCount == 0 || !now.Before(w.leaveAt):
		w.leave(ctx, shuttingDown)
	}
}

func (w *Actor) hasTaskWorthWaitingFor() bool {
	if w.awaited != nil && w.awaited.isWorthWaitingFor() {
		return true
	}
	// The newest task is likely to end last, so waiting for that one spares looking at all of them after each result.
	for _, t := range slices.Backward(w.byID.Values()) {
		if t.isWorthWaitingFor() {
			w.awaited = t
			return true
		}
	}
	return false
}

// isWorthWaitingFor reports whether the task is on its way to a result, or has one that is not yet committed. Leaving
// gives those that are stopping a few seconds.
func (t *task) isWorthWaitingFor() bool {
	if t.result != nil {
		return !t.result.Unstarted && !t.forgotten
	}
	parking := t.parkingNow()
	return t.execution != nil && !t.stopping && (parking == nil || parking.WantsRoom)
}
