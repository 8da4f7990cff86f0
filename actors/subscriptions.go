package actors

import (
	"context"
	"errors"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
)

// Subscriptions brings a cluster's news to actors on one node, whichever server leads. Subscribing
// twice counts once, and a subscriber that stops is dropped.
type Subscriptions struct {
	ctx    context.Context
	rt     seam.Runtime
	client messages.Client

	mu sync.Mutex
	// feeds holds one feed for each workflow whose cancellation is followed, and one for each subscriber to events.
	feeds map[feedKey]*feed
}

type feedKey struct {
	workflow   int64
	subscriber string
}

// feed is a stream from the cluster and a CancellationObserver, which keeps and watches its subscribers.
type feed struct {
	key         feedKey
	observer    *actor.PID
	subscribers map[string]bool
	end         context.CancelFunc
	flow        *flow
}

// NewSubscriptions makes subscriptions that last until ctx, which carries a [Host], ends.
func NewSubscriptions(ctx context.Context, rt Runtime, client messages.Client) *Subscriptions {
	return &Subscriptions{ctx: ctx, rt: rt.inner(), client: client, feeds: map[feedKey]*feed{}}
}

// Cancellation has a [*messages.Cancelled] sent to subscriber, once, when the workflow is cancelled,
// or at once if it has been. The subscription ends with the workflow.
func (s *Subscriptions) Cancellation(workflow int64, subscriber *actor.PID) (stop func(), err error) {
	return s.subscribe(feedKey{workflow: workflow}, subscriber, func(observer *actor.PID) stream {
		return cancellationOf(s.client, workflow, func(cancelled *messages.Cancelled) {
			s.rt.System.Root.Send(observer, publish{cancelled})
		})
	})
}

// Events has each [*messages.JobEvent] and [*messages.WorkerEvent] from now on sent to subscriber.
func (s *Subscriptions) Events(subscriber *actor.PID) (stop func(), err error) {
	return s.subscribe(feedKey{subscriber: subscriber.GetId()}, subscriber, func(*actor.PID) stream {
		return eventsOf(s.client, func(events *messages.EventsResponse) {
			for _, event := range events.Workers {
				s.rt.System.Root.Send(subscriber, event)
			}
			for _, event := range events.Jobs {
				s.rt.System.Root.Send(subscriber, event)
			}
		})
	})
}

func (s *Subscriptions) subscribe(key feedKey, subscriber *actor.PID, streamFor func(observer *actor.PID) stream) (stop func(), err error) {
	if subscriber == nil {
		return nil, errors.New("the subscriber is nil")
	}
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	s.mu.Lock()
	f := s.feeds[key]
	if f == nil {
		f = s.open(key, streamFor)
	}
	f.subscribers[subscriber.Id] = true
	s.rt.System.Root.Send(f.observer, subscribe{subscriber})
	s.mu.Unlock()
	if err := f.flow.await(s.ctx); err != nil {
		return nil, err
	}
	return func() { s.drop(f, subscriber) }, nil
}

func (s *Subscriptions) open(key feedKey, streamFor func(observer *actor.PID) stream) *feed {
	ctx, end := context.WithCancel(s.ctx)
	f := &feed{key: key, subscribers: map[string]bool{}, end: end}
	observer := &cancellationObserver{Runtime: s.rt, workflow: key.workflow, died: func(pid *actor.PID) { s.drop(f, pid) }}
	f.observer, s.feeds[key] = seam.SpawnRoot(s.rt, "observer", func() actor.Actor { return observer }), f
	f.flow = streamFor(f.observer).start(ctx, func(err error) {
		if err != nil && ctx.Err() == nil {
			s.rt.Logger.Warn("a subscription has ended", "workflow", key.workflow, "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.close(f)
		s.rt.System.Root.Poison(f.observer)
	})
	return f
}

func (s *Subscriptions) drop(f *feed, subscriber *actor.PID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feeds[f.key] == f {
		s.rt.System.Root.Send(f.observer, unsubscribe{subscriber})
		delete(f.subscribers, subscriber.Id)
		if len(f.subscribers) == 0 {
			s.close(f)
		}
	}
}

func (s *Subscriptions) close(f *feed) {
	f.end()
	if s.feeds[f.key] == f {
		delete(s.feeds, f.key)
	}
}
