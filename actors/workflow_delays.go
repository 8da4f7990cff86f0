package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
)

// delayOver tells a Workflow that the first of its delayed jobs is due.
type delayOver struct{}

// delayTimer is the one timer for all the jobs of a workflow that wait out a retry delay or a snooze.
type delayTimer struct {
	seam.Timer
	// due is zero unless the timer has yet to fire.
	due time.Time
}

// followDelays keeps the timer on the job that is due first.
func (w *workflow) followDelays(ctx actor.Context) {
	due := w.progress.NextDue()
	if due.Equal(w.delays.due) {
		return
	}
	w.delays.due = due
	if due.IsZero() {
		w.delays.Cancel()
	} else {
		w.delays.Set(w.deps.Runtime, max(0, due.Sub(w.deps.Clock.Now())), ctx.Self(), delayOver{})
	}
}

func (w *workflow) wakeDelayed(ctx actor.Context) {
	w.delays.due = time.Time{}
	w.progress.Wake(w.deps.Clock.Now())
	w.wantFlush(ctx)
}
