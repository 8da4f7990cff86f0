package wire

import (
	"fmt"
	"iter"
	"time"
)

const defaultLinger = 2 * time.Second

// Linger is how long what the command leaves running is given to finish. The default is the worker's to apply, so that
// it also holds under a leader that knows nothing of lingering.
func (a *Assignment) Linger() time.Duration {
	if a.LingerNanos == nil {
		return defaultLinger
	}
	return time.Duration(*a.LingerNanos)
}

// Attempts yields the id of the assignment's attempt, and then those of its followers.
func (a *Assignment) Attempts() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := range uint64(1 + len(a.GetFollowers().GetIndexes())) {
			if !yield(a.GetAttempt() + i) {
				return
			}
		}
	}
}

// TimeoutReason is the error of an attempt that has run into its timeout.
func (a *Assignment) TimeoutReason() string {
	return fmt.Sprintf("timed out after %s", time.Duration(a.TimeoutNanos))
}
