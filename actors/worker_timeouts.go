package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/messages"
)

// freezeMargin is how late a heartbeat must be for the worker to conclude that it was frozen.
const freezeMargin = 250 * time.Millisecond

// timekeeper is an [Execution] that enforces its own timeout. A command runs on while its worker is frozen, so only
// something beside it can tell whether it ended in time.
type timekeeper interface {
	// Suspended is for how long it has been suspended in all, which does not count as running.
	Suspended() time.Duration
}

type timedOut struct{ attempt uint64 }

func (w *worker) watchTimeout(ctx actor.Context, t *task) {
	if t.TimeoutNanos <= 0 || t.execution == nil {
		return
	}
	if _, keepsTime := t.execution.(timekeeper); !keepsTime {
		t.timeout.set(w.Runtime, t.started.Add(time.Duration(t.TimeoutNanos)).Sub(w.Clock.Now()), ctx.Self(), timedOut{t.Attempt})
	}
}

func (w *worker) timeOut(attempt uint64) {
	if t := w.byID[attempt]; t != nil {
		t.stop(messages.Outcome_OUTCOME_TIMED_OUT, t.TimeoutReason())
	}
}

// noteAwake is called at least once for each heartbeat, so a longer gap means that the worker was frozen. Its first
// heartbeat afterwards may overtake the results of jobs that ended long ago, and must not make them look overdue.
func (w *worker) noteAwake(now time.Time) {
	gap := now.Sub(w.awakeAt)
	w.awakeAt = now
	if gap <= w.interval+freezeMargin {
		return
	}
	for _, t := range w.byID {
		if t.execution != nil {
			t.frozen += min(gap, now.Sub(t.started))
		}
	}
}

// runningTime is what the leader goes by when it decides that an attempt will not stop. It errs towards less.
func (t *task) runningTime(now time.Time) time.Duration {
	idle := t.frozen
	if keeper, keepsTime := t.execution.(timekeeper); keepsTime {
		// A private run is frozen while its commands are suspended, so the two overlap.
		idle = max(idle, keeper.Suspended())
	}
	return max(0, now.Sub(t.started)-idle)
}
