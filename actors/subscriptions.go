package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/actors/internal/subscriptions"
	"github.com/muster/muster/messages"
)

// OnCancel calls f in the background when a workflow is cancelled, or at once if it has been. The
// context carries a [Host].
func OnCancel(ctx context.Context, from messages.Client, workflow int64, f func(*messages.Cancelled)) (stop func(), err error) {
	return subscriptions.OnCancel(ctx, HostOf(ctx), from, workflow, f)
}

// OnEvents calls f in the background with each batch of events from now on. The context carries a [Host].
func OnEvents(ctx context.Context, from messages.Client, f func(*messages.EventsResponse)) (stop func(), err error) {
	return subscriptions.OnEvents(ctx, HostOf(ctx), from, f)
}

// Subscriptions brings a cluster's news to actors on one node, whichever server leads. Subscribing
// twice counts once, and a subscriber that stops is dropped.
type Subscriptions struct{ set *subscriptions.Set }

// NewSubscriptions makes subscriptions that last until ctx, which carries a [Host], ends.
func NewSubscriptions(ctx context.Context, rt Runtime, client messages.Client) *Subscriptions {
	inner := rt.inner()
	spawn := func(workflow int64, died func(*actor.PID)) subscriptions.Observer {
		observer := &cancellationObserver{Runtime: inner, workflow: workflow, died: died}
		return localObserver{rt.System.Root, seam.SpawnRoot(inner, "observer", func() actor.Actor { return observer })}
	}
	return &Subscriptions{subscriptions.NewSet(ctx, subscriptions.Config{Runtime: inner, Host: HostOf(ctx), Client: client, SpawnObserver: spawn})}
}

// Cancellation has a [*messages.Cancelled] sent to subscriber, once, when the workflow is cancelled,
// or at once if it has been. The subscription ends with the workflow.
func (s *Subscriptions) Cancellation(workflow int64, subscriber *actor.PID) (stop func(), err error) {
	return s.set.Cancellation(workflow, subscriber)
}

// Events has each [*messages.JobEvent] and [*messages.WorkerEvent] from now on sent to subscriber.
func (s *Subscriptions) Events(subscriber *actor.PID) (stop func(), err error) {
	return s.set.Events(subscriber)
}

// localObserver is a CancellationObserver on a subscriber's own node, as seen from outside the actors.
type localObserver struct {
	root *actor.RootContext
	pid  *actor.PID
}

func (o localObserver) Subscribe(pid *actor.PID)      { o.root.Send(o.pid, subscribe{pid}) }
func (o localObserver) Unsubscribe(pid *actor.PID)    { o.root.Send(o.pid, unsubscribe{pid}) }
func (o localObserver) Publish(c *messages.Cancelled) { o.root.Send(o.pid, publish{c}) }
func (o localObserver) Stop()                         { o.root.Poison(o.pid) }
