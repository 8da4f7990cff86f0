package slurm

import "time"

const longestPause = 30 * time.Minute

// backoff spaces out the tries at something that keeps failing. Its zero value has seen no failure.
type backoff struct {
	pause time.Duration
	until time.Time
}

// fail starts a pause, which is twice as long as the last. Failures within a pause have one cause, and do not lengthen it.
func (b *backoff) fail(now time.Time, first time.Duration) {
	if !b.allows(now) {
		return
	}
	b.pause = max(first, min(2*b.pause, longestPause))
	b.until = now.Add(b.pause)
}

func (b *backoff) allows(now time.Time) bool { return !now.Before(b.until) }
func (b *backoff) hasFailed() bool           { return b.pause > 0 }
