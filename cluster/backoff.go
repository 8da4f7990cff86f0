package cluster

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Backoff makes a job wait before each of its [Retries]. The wait starts at first and doubles with each failure, and jitter
// adds up to half of it. It is never shorter than first, nor longer than max. A job that waits holds no slot.
func Backoff(first, max time.Duration) Option {
	return stepOption("Backoff", func(s *messages.Step) {
		s.RetryDelay = &messages.RetryDelay{First: durationpb.New(first), Max: durationpb.New(max)}
	})
}

// RetryAfter marks an error so that the job's next retry waits for d, in place of any [Backoff]. It is a failure like any
// other: it uses one of the [Retries], and with none left the job fails. [Permanent] overrides it. It gives nil for nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return retryAfter{err, d}
}

type retryAfter struct {
	error
	delay time.Duration
}

func (r retryAfter) Unwrap() error { return r.error }

// Snooze gives an error for a function to return in order to be called again after d, with its [Checkpoint]. That is no
// failure, and uses none of its [Retries]. The job holds no slot meanwhile. An iteration cannot snooze.
func Snooze(d time.Duration) error { return snooze(d) }

type snooze time.Duration

func (s snooze) Error() string { return fmt.Sprint("snooze for ", time.Duration(s)) }

// noteDelay adds to the result of a function the delay that its error asks for, if any.
func noteDelay(result *wire.Result, err error, inGang bool) {
	nap, snoozes := errors.AsType[snooze](err)
	retry, retries := errors.AsType[retryAfter](err)
	switch {
	case result.Permanent:
	case retries:
		result.DelayNanos = new(int64(retry.delay))
	case snoozes && inGang:
		result.Permanent, result.Error = true, "an iteration cannot snooze; wait with Sleep, or return RetryAfter"
	case snoozes:
		result.Outcome, result.Error = messages.Outcome_OUTCOME_SNOOZED, ""
		result.DelayNanos = new(int64(nap))
	}
}
