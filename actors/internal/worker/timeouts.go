package worker

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/messages"
)

// freezeMargin is how late a heartbeat must be for the worker to conclude that it was frozen.
const freezeMargin = 250 * time.Millisecond

// timekeeper is an [Execution] that enforces its own timeout. A command keeps running while its worker is frozen, so
// only something outside the worker's process can tell whether it ended in time.
type timekeeper interface {
	// Suspended returns the total time for which the execution has been suspended, which does not count as running
	// time.
	Suspended() time.Duration
}

type timedOut struct{ attempt uint64 }

func (w *Actor) watchTimeout(ctx actor.Context, t *task) {
	if t.TimeoutNanos <= 0 || t.execution == nil {
		return
	}
	if _, keepsTime := t.execution.(timekeeper); !keepsTime {
		t.timeout.Set(w.Runtime, t.started.Add(time.Duration(t.TimeoutNanos)).Sub(w.Clock.Now()), ctx.Self(), timedOut{t.Attempt})
	}
}

func (w *Actor) timeOut(attempt uint64) {
	if t := w.byID.Get(attempt); t != nil {
		t.stop(messages.Outcome_OUTCOME_TIMED_OUT, t.TimeoutReason())
	}
}

// noteAwake detects that the worker was frozen, and charges none of that time to the running tasks. It is called at
// least once for each heartbeat, so a longer gap between calls means a freeze. The first heartbeat afterwards may
// overtake the results of jobs that ended long ago, and must not make those jobs look overdue.
func (w *Actor) noteAwake(now time.Time) {
	gap := now.Sub(w.awakeAt)
	w.awakeAt = now
	if gap <= w.interval+freezeMargin {
		return
	}
	for _, t := range w.byID.Values() {
		if t.execution != nil {
			t.frozen += min(gap, now.Sub(t.started))
		}
	}
}

// runningTime returns how long the task has run, leaving out freezes and suspensions. The leader uses it to decide that
// an attempt will not stop, so it errs on the low side.
func (t *task) runningTime(now time.Time) time.Duration {
	idle := t.frozen
	if keeper, keepsTime := t.execution.(timekeeper); keepsTime {
		// A private run is frozen while its commands are suspended, so the two times overlap and must not be added.
		idle = max(idle, keeper.Suspended())
	}
	return max(0, now.Sub(t.started)-idle)
}
