package cluster

import (
	"context"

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
	return actors.OnCancel(actors.WithHost(ctx, hostOf(ctx)), inBackground(from), workflow, f)
}

// OnEvents calls f, in the background and one call at a time, with the events that
// [Node.SubscribeEvents] describes, in batches. A slow f holds up nobody, but may miss some, and is
// then told how many. The subscription ends with stop, ctx or the client.
func OnEvents(ctx context.Context, from Client, f func(*messages.EventsResponse)) (stop func(), err error) {
	return actors.OnEvents(actors.WithHost(ctx, hostOf(ctx)), from, f)
}
