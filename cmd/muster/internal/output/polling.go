package output

import (
	"context"
	"sync"
	"time"
)

const (
	pollEvery = 250 * time.Millisecond
	// longestRest caps the pause after a poll. A poll can be slow for reasons other than the number of jobs, such as a
	// pager or an election.
	longestRest = 5 * time.Second
)

// Turn lets a poll and a watch share a printer. It is held for a whole poll, so a job that the poll lists as running is not
// yet printed as finished. It is a channel because virtual time stands still while a goroutine waits for a mutex.
type Turn chan struct{}

// NewTurn gives a turn that nobody holds.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn.
func (t Turn) Take() (release func()) {
	t <- struct{}{}
	return func() { <-t }
}

// StartPolling calls poll again and again, until stop is called or it gives an error, which goes to fail.
func StartPolling(ctx context.Context, fail func(error), poll func() error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var poller sync.WaitGroup
	poller.Go(func() {
		for ctx.Err() == nil {
			started := time.Now()
			if err := poll(); err != nil {
				fail(err)
				return
			}
			// A wide workflow is polled less often, so that following it never takes much of the leader's time.
			select {
			case <-ctx.Done():
			case <-time.After(min(max(pollEvery, 3*time.Since(started)), longestRest)):
			}
		}
	})
	return func() {
		cancel()
		poller.Wait()
	}
}
