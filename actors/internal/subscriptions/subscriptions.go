package subscriptions

import (
	"context"
	"errors"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
)

// Observer is a running CancellationObserver, which keeps and watches the subscribers of one feed. No method blocks.
type Observer interface {
	Subscribe(subscriber *actor.PID)
	Unsubscribe(subscriber *actor.PID)
	// Publish sends the cancellation to each subscriber, once, and to those that come later.
	Publish(cancelled *messages.Cancelled)
	// Stop ends the observer after what it has been told so far.
	Stop()
}

// Config is what the subscriptions of a node run on.
type Config struct {
	Runtime seam.Runtime
	Host    Host
	Client  messages.Client
	// SpawnObserver starts an observer, which calls died with each subscriber that stops.
	SpawnObserver func(workflow int64, died func(*actor.PID)) Observer
}

// Set is the subscriptions of the actors on one node. It is safe for concurrent use.
type Set struct {
	ctx    context.Context
	config Config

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
	observer    Observer
	subscribers map[string]bool
	end         context.CancelFunc
	flow        *flow
}

// NewSet makes subscriptions that last until ctx ends.
func NewSet(ctx context.Context, config Config) *Set {
	return &Set{ctx: ctx, config: config, feeds: map[feedKey]*feed{}}
}

// Cancellation has a [*messages.Cancelled] sent to subscriber, once, when the workflow is cancelled,
// or at once if it has been. The subscription ends with the workflow.
func (s *Set) Cancellation(workflow int64, subscriber *actor.PID) (stop func(), err error) {
	return s.subscribe(feedKey{workflow: workflow}, subscriber, func(observer Observer) stream {
		return cancellationOf(s.config.Client, workflow, observer.Publish)
	})
}

// Events has each [*messages.JobEvent] and [*messages.WorkerEvent] from now on sent to subscriber.
func (s *Set) Events(subscriber *actor.PID) (stop func(), err error) {
	return s.subscribe(feedKey{subscriber: subscriber.GetId()}, subscriber, func(Observer) stream {
		return eventsOf(s.config.Client, func(events *messages.EventsResponse) {
			for _, event := range events.Workers {
				s.config.Runtime.System.Root.Send(subscriber, event)
			}
			for _, event := range events.Jobs {
				s.config.Runtime.System.Root.Send(subscriber, event)
			}
		})
	})
}

func (s *Set) subscribe(key feedKey, subscriber *actor.PID, streamFor func(observer Observer) stream) (stop func(), err error) {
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
	f.observer.Subscribe(subscriber)
	s.mu.Unlock()
	if err := f.flow.await(s.ctx, s.config.Host); err != nil {
		return nil, err
	}
	return func() { s.drop(f, subscriber) }, nil
}

func (s *Set) open(key feedKey, streamFor func(observer Observer) stream) *feed {
	ctx, end := context.WithCancel(s.ctx)
	f := &feed{key: key, subscribers: map[string]bool{}, end: end}
	f.observer = s.config.SpawnObserver(key.workflow, func(pid *actor.PID) { s.drop(f, pid) })
	s.feeds[key] = f
	f.flow = streamFor(f.observer).start(ctx, s.config.Host, func(err error) {
		if err != nil && ctx.Err() == nil {
			s.config.Runtime.Logger.Warn("a subscription has ended", "workflow", key.workflow, "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.close(f)
		f.observer.Stop()
	})
	return f
}

func (s *Set) drop(f *feed, subscriber *actor.PID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feeds[f.key] == f {
		f.observer.Unsubscribe(subscriber)
		delete(f.subscribers, subscriber.Id)
		if len(f.subscribers) == 0 {
			s.close(f)
		}
	}
}

func (s *Set) close(f *feed) {
	f.end()
	if s.feeds[f.key] == f {
		delete(s.feeds, f.key)
	}
}
