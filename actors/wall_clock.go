package actors

import (
	"slices"
	"time"
)

// smallestJump is the least difference between the wall clock and the monotonic clock that counts as a jump.
// Ordinary error in reading the two is smaller.
const smallestJump = time.Second

// anchored gives a stored time as a reading of the monotonic clock, which later jumps of the wall clock do not move.
func anchored(stored, now time.Time) time.Time { return now.Add(stored.Sub(now)) }

// wallClock remembers when the wall clock jumped forwards, which makes what was stored before look older than it is.
type wallClock struct {
	last  time.Time
	jumps []jump
}

type jump struct {
	at time.Time
	by time.Duration
}

// observe records a forward jump of the wall clock since the last call, and drops the jumps that are older than
// memory.
func (w *wallClock) observe(now time.Time, memory time.Duration) {
	if by := now.Round(0).Sub(w.last) - now.Sub(w.last); !w.last.IsZero() && by >= smallestJump {
		w.jumps = append(w.jumps, jump{now, by})
	}
	w.last, w.jumps = now, slices.DeleteFunc(w.jumps, func(j jump) bool { return now.Sub(j.at) > memory })
}

// ago returns a cutoff in wall time that allows for jumps. Anything stored before the cutoff was really at least age
// old at the last observation.
func (w *wallClock) ago(age time.Duration) time.Time {
	then := w.last.Round(0).Add(-age)
	for _, j := range w.jumps {
		if w.last.Sub(j.at) <= age {
			then = then.Add(-j.by)
		}
	}
	return then
}
