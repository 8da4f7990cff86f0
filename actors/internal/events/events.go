// Package events queues what the actors commit for those who listen to the stream of events.
package events

import (
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

const (
	// maxUnread is how many events wait for one listener before more are dropped.
	maxUnread = 65_536
	// maxEventsSent bounds one response.
	maxEventsSent = 2048
)

// Listeners holds the open event streams. Sending them an event never waits for a slow reader. The zero value is ready,
// and safe for concurrent use.
type Listeners struct {
	count atomic.Int32
	mu    sync.Mutex
	all   []*listener
	// closed is why no more events will come, or nil.
	closed error
}

type listener struct {
	workflow int64
	unread   messages.EventsResponse
	// news is closed, and replaced with a new channel, to wake the listener when events arrive.
	news chan struct{}
}

func (l *listener) wake() {
	close(l.news)
	l.news = make(chan struct{})
}

// Any reports whether anyone listens, so that events are not built for nobody.
func (ls *Listeners) Any() bool { return ls.count.Load() > 0 }

// Tell queues events for each listener that wants them. A workflow of zero means that the events belong to no
// workflow, and only listeners that follow all workflows get those.
func (ls *Listeners) Tell(workflow int64, events *messages.EventsResponse) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.all {
		if l.workflow != 0 && l.workflow != workflow {
			continue
		}
		if u := &l.unread; len(u.Jobs)+len(u.Workers) >= maxUnread {
			u.Dropped += int64(len(events.Jobs) + len(events.Workers))
		} else {
			u.Jobs, u.Workers = append(u.Jobs, events.Jobs...), append(u.Workers, events.Workers...)
		}
		l.wake()
	}
}

// Close ends each stream with the cause, once it has sent what is queued for it.
func (ls *Listeners) Close(cause error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.closed = cause
	for _, l := range ls.all {
		l.wake()
	}
}

// Stream answers Events. It blocks only in wait, and returns only with an error.
func (ls *Listeners) Stream(request *messages.EventsRequest, wait func(done <-chan struct{}) error, send func(proto.Message) error) error {
	me := &listener{workflow: request.Workflow, news: make(chan struct{})}
	defer ls.add(me)()
	err := send(&messages.EventsResponse{})
	for err == nil {
		events, news, closed := ls.take(me)
		switch {
		case events != nil:
			err = send(events)
		case closed != nil:
			err = closed
		default:
			err = wait(news)
		}
	}
	return err
}

func (ls *Listeners) add(l *listener) (remove func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = append(ls.all, l)
	ls.count.Add(1)
	return func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		ls.all = slices.DeleteFunc(ls.all, func(other *listener) bool { return other == l })
		ls.count.Add(-1)
	}
}

// take removes and returns a batch of unread events. If there are none, it returns a channel that closes when
// there are more, and the reason why there will be no more if there is one.
func (ls *Listeners) take(l *listener) (taken *messages.EventsResponse, news <-chan struct{}, closed error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	u := &l.unread
	if len(u.Jobs)+len(u.Workers) == 0 {
		return nil, l.news, ls.closed
	}
	n := min(len(u.Jobs), maxEventsSent)
	taken = &messages.EventsResponse{Jobs: u.Jobs[:n:n], Workers: u.Workers, Dropped: u.Dropped}
	u.Jobs, u.Workers, u.Dropped = u.Jobs[n:], nil, 0
	return taken, nil, nil
}
