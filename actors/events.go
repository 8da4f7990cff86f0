package actors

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

// listeners holds the open event streams. Sending them an event never waits for a slow reader.
type listeners struct {
	count atomic.Int32
	mu    sync.Mutex
	all   []*listener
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

func (ls *listeners) any() bool { return ls.count.Load() > 0 }

// tell queues events for each listener that wants them. A workflow of zero means that the events belong to no
// workflow, and only listeners that follow all workflows get those.
func (ls *listeners) tell(workflow int64, events *messages.EventsResponse) {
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

func (ls *listeners) wakeAll() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.all {
		l.wake()
	}
}

func (ls *listeners) add(l *listener) (remove func()) {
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
// there are more.
func (ls *listeners) take(l *listener) (*messages.EventsResponse, <-chan struct{}) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	u := &l.unread
	if len(u.Jobs)+len(u.Workers) == 0 {
		return nil, l.news
	}
	n := min(len(u.Jobs), maxEventsSent)
	taken := &messages.EventsResponse{Jobs: u.Jobs[:n:n], Workers: u.Workers, Dropped: u.Dropped}
	u.Jobs, u.Workers, u.Dropped = u.Jobs[n:], nil, 0
	return taken, nil
}

func (l *Leader) streamEvents(request *messages.EventsRequest, wait waiter, send func(proto.Message) error) error {
	me := &listener{workflow: request.Workflow, news: make(chan struct{})}
	defer l.listeners.add(me)()
	err := send(&messages.EventsResponse{})
	for err == nil {
		switch events, news := l.listeners.take(me); {
		case events != nil:
			err = send(events)
		case l.isStopping():
			err = unavailable(errNotLeader)
		default:
			err = wait(news)
		}
	}
	return err
}
