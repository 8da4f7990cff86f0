// Package client makes a call outlast lost connections and changes of leader.
package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// ErrClosed is the failure of a call on something that was closed.
var ErrClosed = errors.New("the node or client is closed")

const (
	// Ten retries span some three minutes, and no two are over a minute apart.
	maxRetries   = 10
	firstPause   = 100 * time.Millisecond
	pauseGrowth  = 2.25
	longestPause = 50 * time.Second
	pauseJitter  = 0.2

	longestImpatientPause = 500 * time.Millisecond
)

// Retrier repeats calls that found no server or no leader.
type Retrier struct {
	// Life ends every call, with its cause, when the owner is closed.
	Life context.Context
	// Patience, unless zero, replaces the count of retries with a time.
	Patience time.Duration
	Logger   hclog.Logger
}

// Do implements [messages.Client] on top of try, a function that makes a single attempt at the call.
func (r Retrier) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error, try rpc.Serve) error {
	if _, err := rpc.Streams(request); err != nil {
		return err
	}
	place := bookmark{request: keyed(request)}
	var receiveErr error
	err := r.repeat(ctx, func(ctx context.Context) (progressed bool, err error) {
		err = try(ctx, place.next(), func(response proto.Message) error {
			progressed = true
			place.advance(response)
			receiveErr = receive(response)
			return receiveErr
		})
		if receiveErr != nil {
			return progressed, nil // An error from receive is never a reason to retry, even if it looks transient.
		}
		return progressed, err
	})
	if receiveErr != nil {
		return receiveErr
	}
	return err
}

// Until repeats a try that has no responses.
func (r Retrier) Until(ctx context.Context, try func(context.Context) error) error {
	return r.repeat(ctx, func(ctx context.Context) (bool, error) { return false, try(ctx) })
}

// repeat calls try until it succeeds, fails for good or runs out of retries. The count starts again after a try that
// made progress, so a long watch outlives any number of leaders.
func (r Retrier) repeat(caller context.Context, try func(context.Context) (progressed bool, err error)) error {
	if r.Life.Err() != nil {
		return context.Cause(r.Life)
	}
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(r.Life, cancel)()

	pauses := backoff.ExponentialBackOff{
		InitialInterval: firstPause, Multiplier: pauseGrowth, MaxInterval: longestPause, RandomizationFactor: pauseJitter,
	}
	if r.Patience > 0 {
		pauses.MaxInterval = longestImpatientPause
	}
	var trouble error
	since := time.Now()
	lastPauseEnd, busyTries := since, 0
	for retries := 0; ctx.Err() == nil; retries++ {
		progressed, err := try(ctx)
		if progressed {
			retries, since, trouble = 0, time.Now(), nil
			lastPauseEnd, busyTries = since, 0
			pauses.Reset()
		}
		if err != nil && ctx.Err() != nil {
			break
		}
		// A busy server is there and gets through its work, so the call's turn will come.
		busy := inflight.IsBusy(err)
		if !Transient(err) || !busy && r.spent(retries-busyTries, since) {
			return err
		}
		trouble = err
		r.Logger.Log(levelOf(retries), "trying again", "error", err)
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
		if busy {
			// Neither the try nor its time counts, or a call that has waited long would fail at the first election.
			busyTries++
			since = since.Add(time.Since(lastPauseEnd))
		}
		lastPauseEnd = time.Now()
	}
	switch {
	case caller.Err() == nil:
		return context.Cause(r.Life)
	case trouble != nil:
		return fmt.Errorf("%w: %w", caller.Err(), trouble)
	}
	return caller.Err()
}

func (r Retrier) spent(retries int, since time.Time) bool {
	if r.Patience > 0 {
		// Always allow one retry, so that another server is tried however long the first took to fail.
		return retries > 0 && time.Since(since) >= r.Patience
	}
	return retries >= maxRetries
}

// levelOf returns the log level for a retry. The first few are only debug, because an ordinary election takes that
// many.
func levelOf(retries int) hclog.Level {
	if retries < 3 {
		return hclog.Debug
	}
	return hclog.Warn
}

// Transient reports whether the same call may succeed later, or on another server.
func Transient(err error) bool {
	return errors.Is(err, rpc.ErrUnreachable) || messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE
}
