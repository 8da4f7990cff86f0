// Package backoff decides how long a job waits before its next attempt.
package backoff

import (
	"math/rand/v2"
	"time"

	"github.com/muster/muster/messages"
)

// Longest is the longest that any job waits.
const Longest = messages.MaxRetryDelayDays * 24 * time.Hour

// Asked gives the wait for a delay that a function has named, which may be out of range.
func Asked(nanos int64) time.Duration { return min(max(0, time.Duration(nanos)), Longest) }

// After gives the wait that follows a job's nth failure, from 1. A delay that the failure itself has named goes before the
// step's policy. Either may be nil.
//
// The policy's wait is from first·2ⁿ⁻¹ to half as much again. Once that would pass max, it is from two thirds of max to max,
// so that jobs which failed together stay apart, though it is never below first. The jitter follows from the id of the
// attempt that failed, so a simulation replays.
func After(policy *messages.RetryDelay, named *int64, nth int32, attempt uint64) time.Duration {
	if named != nil {
		return Asked(*named)
	}
	if policy == nil {
		return 0
	}
	first := policy.First.AsDuration()
	limit := max(first, policy.Max.AsDuration())
	doubled := first
	for n := int32(1); n < nth && doubled < limit; n++ {
		doubled *= 2
	}
	least, most := doubled, doubled+doubled/2
	if most > limit {
		least, most = max(first, limit-limit/3), limit
	}
	jitter := rand.New(rand.NewPCG(attempt, attempt)).Int64N(int64(most-least) + 1)
	return least + time.Duration(jitter)
}
