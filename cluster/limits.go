package cluster

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// Limit lets at most n jobs with this key run at once, in all the workflows of the cluster. The n of the newest submit applies
// to them all. A step may have several keys, and its job starts when each has room. A gang can have none.
//
// A job keeps its place until it has really stopped. So a function that ignores its context is waited for beyond [KillAfter].
func Limit(key string, n int) Option {
	return stepOption("Limit", func(s *messages.Step) {
		s.Limits = slices.DeleteFunc(s.Limits, func(earlier *messages.Limit) bool { return earlier.Key == key })
		s.Limits = append(s.Limits, &messages.Limit{Key: key, Count: small(n)})
	})
}

// Rate lets at most n attempts with this key start in any span of per, in all the workflows of the cluster. Retries count too.
// The rate of the newest submit applies to them all. A key has one rate, so 10 a second and 1,000 a day take two keys.
func Rate(key string, n int, per time.Duration) Option {
	return stepOption("Rate", func(s *messages.Step) {
		// An earlier rate with another span was probably meant to hold as well. It stays, so that the submit is refused.
		s.Rates = slices.DeleteFunc(s.Rates, func(earlier *messages.Rate) bool { return earlier.Key == key && earlier.Per.AsDuration() == per })
		s.Rates = append(s.Rates, &messages.Rate{Key: key, Count: small(n), Per: durationpb.New(per)})
	})
}
