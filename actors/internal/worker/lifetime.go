package worker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/lifetime"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const outOfTime = "the worker is reaching its time limit"

type (
	idleDue  struct{}
	limitDue struct{}
)

// timing is the state of a worker that ends by itself, when it has been idle for long enough or at its time limit.
type timing struct {
	// idleSince is zero while the worker holds a task. A result counts as held until it is acknowledged.
	idleSince time.Time
	// unlinkedAt is when the worker last lost a session with a leader.
	unlinkedAt time.Time
	// limitAt is when limitTimer fires.
	limitAt               time.Time
	idleTimer, limitTimer seam.Timer
}

// watchIdleness lets the worker leave once it has held nothing for its idle timeout.
func (w *Actor) watchIdleness(ctx actor.Context) {
	if w.IdleTimeout == 0 || w.leaving {
		return
	}
	if w.byID.Len() > 0 {
		w.idleSince = time.Time{}
		return
	}
	now := w.Clock.Now()
	if w.idleSince.IsZero() {
		w.idleSince = now
	}
	wait := w.idleSince.Add(w.IdleTimeout).Sub(now)
	if !w.welcomed && w.wasEver {
		// A job may have been sent just as the link broke. It would count as lost if the worker went without a goodbye.
		wait = max(wait, w.unlinkedAt.Add(w.timeout).Sub(now))
	}
	if wait <= 0 {
		w.retire(ctx, "it has been idle for "+w.IdleTimeout.String())
	} else if !w.idleTimer.IsSet() {
		w.idleTimer.Set(w.Runtime, wait, ctx.Self(), idleDue{})
	}
}

// recheckIdleness is watchIdleness for when the timer has fired, or may be set for the wrong time.
func (w *Actor) recheckIdleness(ctx actor.Context) {
	w.idleTimer.Cancel()
	w.watchIdleness(ctx)
}

// retire has the worker leave of its own accord. One that never reached its cluster has failed, and must not look as if
// there had been nothing to do.
func (w *Actor) retire(ctx actor.Context, why string) {
	if w.leaving {
		return
	}
	w.Logger.Info("shutting down", "worker", w.Info.Name, "cause", why)
	if !w.wasEver {
		w.handle.err = messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the worker ended without ever reaching a leader, as %s: %s",
			why, cmp.Or(w.lastCause, "no server has answered"))
	}
	w.handle.leaving.Store(true)
	w.leave(ctx, outOfTime)
}

// timeLeft is what a heartbeat says of the time limit.
func (w *Actor) timeLeft(now time.Time) *int64 {
	if w.TimeLimit == 0 {
		return nil
	}
	return proto.Int64(int64(max(0, w.TimeLimit.Working()-now.Sub(w.born))))
}

// handBackAt is when a task that has started must be told to stop. A leader of the first release may send a job with a long
// kill_after too late for that. Such a job is stopped with all the others, or it would come and go without a pause.
func (w *Actor) handBackAt(t *task) time.Time {
	last := w.born.Add(w.TimeLimit.Working())
	if early := last.Add(-lifetime.Notice(time.Duration(t.KillAfterNanos))); early.After(t.started) {
		return early
	}
	return last
}

// fitIntoLimit sees to it that a task which starts now will have stopped before the time limit.
func (w *Actor) fitIntoLimit(ctx actor.Context, t *task) {
	if w.TimeLimit == 0 {
		return
	}
	at := w.handBackAt(t)
	if room := int64(w.born.Add(w.TimeLimit.LastKill()).Sub(at)); room < t.KillAfterNanos {
		// Change a copy, because a leader in this process may still be reading the assignment.
		t.Assignment = proto.CloneOf(t.Assignment)
		t.KillAfterNanos = room
	}
	t.handBackAt = at
	if at.Before(w.limitAt) {
		w.planLimit(ctx, at)
	}
}

func (w *Actor) planLimit(ctx actor.Context, at time.Time) {
	w.limitAt = at
	w.limitTimer.Set(w.Runtime, at.Sub(w.Clock.Now()), ctx.Self(), limitDue{})
}

// followLimit does what the time limit demands by now, and sets the timer for what it demands next.
func (w *Actor) followLimit(ctx actor.Context) {
	if w.TimeLimit == 0 {
		return
	}
	now := w.Clock.Now()
	next, end := w.born.Add(w.TimeLimit.Working()), w.born.Add(w.TimeLimit.Exit())
	if !now.Before(next) {
		w.retire(ctx, "its time is up")
		next = end
	}
	if !now.Before(end) {
		ctx.Stop(ctx.Self())
		return
	}
	for _, t := range w.byID.Values() {
		switch {
		case t.execution == nil:
		case !now.Before(t.handBackAt):
			w.abort(t, messages.Outcome_OUTCOME_HANDED_BACK, outOfTime)
		case t.handBackAt.Before(next):
			next = t.handBackAt
		}
	}
	w.planLimit(ctx, next)
}

// noteOutliving marks the result of a job that was handed back though it had most of the worker's life. A function that
// has saved a checkpoint or waited for other jobs goes on from there the next time, so it is not marked.
func (w *Actor) noteOutliving(t *task, result *wire.Result) {
	if w.TimeLimit == 0 || result.Outcome != messages.Outcome_OUTCOME_HANDED_BACK || result.Unstarted || t.checkpointed || t.waiter != nil {
		return
	}
	ran := min(time.Duration(result.RunningNanos), t.handBackAt.Sub(t.started))
	if !lifetime.Outlives(ran, t.handBackAt.Sub(w.born)) {
		return
	}
	result.OutlivedWorker = true
	result.Notices = append(result.Notices, fmt.Sprintf("job %d of step %q was handed back after %s, which was most of its worker's life; it may need workers that live longer",
		t.Index, t.Step, ran.Round(100*time.Millisecond)))
}
