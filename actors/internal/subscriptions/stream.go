// Package subscriptions follows a cluster's cancellations and events in the background, for callbacks and for actors on
// the client's own node. It needs only a [messages.Client], so it works on any server and outlives a change of leader.
package subscriptions

import (
	"context"
	"errors"
	"sync"

	"github.com/muster/muster/messages"
)

// Host runs and waits for background work, really or in a simulation.
type Host interface {
	Go(f func())
	// Await returns when done is closed, or with the context's cause if that ends first.
	Await(ctx context.Context, done <-chan struct{}) error
}

// OnCancel calls f in the background when a workflow is cancelled, or at once if it has been.
func OnCancel(ctx context.Context, host Host, from messages.Client, workflow int64, f func(*messages.Cancelled)) (stop func(), err error) {
	return cancellationOf(from, workflow, f).follow(ctx, host)
}

// OnEvents calls f in the background with each batch of events from now on.
func OnEvents(ctx context.Context, host Host, from messages.Client, f func(*messages.EventsResponse)) (stop func(), err error) {
	return eventsOf(from, f).follow(ctx, host)
}

// stream follows a stream of responses from the cluster until it ends. It calls flowing for each response.
type stream func(ctx context.Context, flowing func()) error

func cancellationOf(client messages.Client, workflow int64, f func(*messages.Cancelled)) stream {
	return func(ctx context.Context, flowing func()) error {
		var status *messages.WorkflowStatus
		err := messages.Stream(ctx, client, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: workflow}}, func(r *messages.WatchResponse) error {
			flowing()
			status = r.Status
			if status.GetCancelledAt() != nil {
				return errors.New("nothing more is needed")
			}
			return nil
		})
		if status.GetCancelledAt() == nil || ctx.Err() != nil {
			return err
		}
		f(&messages.Cancelled{Workflow: workflow, At: status.CancelledAt, Reason: status.Reason})
		return nil
	}
}

func eventsOf(client messages.Client, f func(*messages.EventsResponse)) stream {
	return func(ctx context.Context, flowing func()) error {
		return messages.Stream(ctx, client, &messages.EventsRequest{}, func(events *messages.EventsResponse) error {
			flowing()
			if len(events.Jobs)+len(events.Workers) > 0 && ctx.Err() == nil {
				f(events)
			}
			return ctx.Err()
		})
	}
}

// follow runs the stream in the background until stop, and returns once it is flowing or has failed.
func (s stream) follow(parent context.Context, host Host) (stop func(), err error) {
	ctx, cancel := context.WithCancel(parent)
	if err := s.start(ctx, host, func(error) { cancel() }).await(parent, host); err != nil {
		return nil, err
	}
	return cancel, nil
}

// flow is a stream that has been started.
type flow struct {
	// flowing closes when the first response arrives. If the stream ends before that, it also closes, and err is the
	// cause.
	flowing chan struct{}
	err     error
}

// start runs the stream in the background, and calls ended when it ends. An error after the first response is passed to
// ended; an earlier one is stored in the flow instead.
func (s stream) start(ctx context.Context, host Host, ended func(late error)) *flow {
	f := &flow{flowing: make(chan struct{})}
	host.Go(func() {
		var once sync.Once
		err := s(ctx, func() { once.Do(func() { close(f.flowing) }) })
		once.Do(func() {
			f.err, err = err, nil
			close(f.flowing)
		})
		ended(err)
	})
	return f
}

func (f *flow) await(ctx context.Context, host Host) error {
	if err := host.Await(ctx, f.flowing); err != nil {
		return err
	}
	return f.err
}
