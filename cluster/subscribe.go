package cluster

import (
	"context"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
)

// SubscribeCancellation has a [*messages.Cancelled] sent to an actor of the node's system, once, when
// a workflow's cancellation is committed, or at once if it has been. Subscribing twice counts once.
// The subscription outlives changes of leader, and ends with stop, the actor, the workflow or the node.
func (n *Node) SubscribeCancellation(workflow int64, subscriber *actor.PID) (stop func(), err error) {
	n.subscribing.RLock()
	defer n.subscribing.RUnlock()
	return n.subscriptions.Cancellation(workflow, subscriber)
}

// SubscribeEvents has a [*messages.JobEvent] sent to an actor of the node's system as each attempt's
// start or end is committed, and a [*messages.WorkerEvent] as workers come and go. Events are news,
// not a record: those during a change of leader may be missed.
func (n *Node) SubscribeEvents(subscriber *actor.PID) (stop func(), err error) {
	n.subscribing.RLock()
	defer n.subscribing.RUnlock()
	return n.subscriptions.Events(subscriber)
}

// OnCancel calls f, once and in the background, when a workflow's cancellation is committed, or at
// once if it has been. The subscription ends with stop, ctx, the workflow or the client.
func OnCancel(ctx context.Context, from Client, workflow int64, f func(*messages.Cancelled)) (stop func(), err error) {
	return follow(ctx, func(ctx context.Context, flowing func()) error {
		cancelled, err := actors.AwaitCancellation(ctx, from, workflow, flowing)
		if cancelled != nil && ctx.Err() == nil {
			f(cancelled)
		}
		return err
	})
}

// OnEvents calls f, in the background and one call at a time, with the events that
// [Node.SubscribeEvents] describes, in batches. A slow f holds up nobody, but may miss some, and is
// then told how many. The subscription ends with stop, ctx or the client.
func OnEvents(ctx context.Context, from Client, f func(*messages.EventsResponse)) (stop func(), err error) {
	return follow(ctx, func(ctx context.Context, flowing func()) error {
		return messages.Stream(ctx, from, &messages.EventsRequest{}, func(events *messages.EventsResponse) error {
			if flowing(); len(events.Jobs)+len(events.Workers) > 0 && ctx.Err() == nil {
				f(events)
			}
			return ctx.Err()
		})
	})
}

// follow runs a stream in the background, and returns once that is flowing or has failed.
func follow(parent context.Context, stream func(ctx context.Context, flowing func()) error) (stop func(), err error) {
	ctx, stop := context.WithCancel(parent)
	host, flowing := hostOf(ctx), make(chan struct{})
	ctx = actors.WithHost(ctx, host)
	var once sync.Once
	var early error
	host.Go(func() {
		defer stop()
		err := stream(ctx, func() { once.Do(func() { close(flowing) }) })
		once.Do(func() {
			early = err
			close(flowing)
		})
	})
	if err := host.Await(parent, flowing); err != nil {
		return nil, err
	}
	if early != nil {
		return nil, early
	}
	return stop, nil
}
