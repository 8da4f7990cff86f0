package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
)

// alarmRecheck is how late an alarm may be after the wall clock has jumped forwards, or the machine was suspended.
const alarmRecheck = 10 * time.Second

// alarmRang tells an actor to look at the clock. It also comes early, and the actor then sets its alarm again.
type alarmRang struct{}

// alarm waits for a time of the wall clock. A timer alone will not do, because it goes by the monotonic clock. The zero
// value is not set.
type alarm struct {
	// at is the wall time, and expected the monotonic reading at which the exact timer fires.
	at, expected   time.Time
	exact, recheck seam.Timer
}

// set leaves the exact timer running if it is still right.
func (a *alarm) set(rt seam.Runtime, to *actor.PID, at time.Time) {
	now := rt.Clock.Now()
	left := at.Sub(now)
	expected := now.Add(left)
	stillRight := a.exact.IsSet() && a.at.Equal(at) && a.expected.After(now) && expected.Sub(a.expected).Abs() < smallestJump
	if !stillRight {
		a.at = at
		a.expected = expected
		a.exact.Set(rt, left, to, alarmRang{})
	}
	if left > alarmRecheck {
		a.recheck.Set(rt, alarmRecheck, to, alarmRang{})
	}
}

// ringsBy reports whether the alarm has been set for this time or an earlier one, and not been cancelled since.
func (a *alarm) ringsBy(at time.Time) bool { return a.exact.IsSet() && !a.at.After(at) }

func (a *alarm) cancel() {
	a.exact.Cancel()
	a.recheck.Cancel()
}
