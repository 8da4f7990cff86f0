package batching

import (
	"context"
	"runtime"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// maxHold is the longest that a batch holds up the next. Without it, a request to a far or slow server would wait for
// two round trips.
const maxHold = 10 * time.Millisecond

// lane gathers requests of one kind into batches. A request that finds the lane free leaves at once, and those that
// come while it is on its way leave together when it has been answered. So batches grow with the load by themselves.
// At most one batch's worth waits, because a full batch leaves at once.
type lane struct {
	maxCount int
	// send makes the call, and gives every ticket its last answer before it returns.
	send func(*flight)

	mu      sync.Mutex
	waiting []*ticket
	bytes   int
	// held says that dispatch is going to run, now or when a flight releases the lane.
	held bool
}

// ticket is one caller's place in a batch. It has either a submit or a workflow to wait for.
type ticket struct {
	submit   *messages.SubmitRequest
	workflow int64
	size     int
	// answers has room for a first answer and a last, so that a slow caller holds up no other.
	answers chan answer
	// begun belongs to the goroutine that sends the batch.
	begun bool

	// The lane's lock guards these. flight is nil until the ticket leaves, and withdrawn says that it is not to.
	flight    *flight
	withdrawn bool
}

type answer struct {
	response proto.Message
	err      error
	isLast   bool
}

// begin hands over a response that is not the last, unless there has been one.
func (t *ticket) begin(response proto.Message) {
	if !t.begun {
		t.begun = true
		t.answers <- answer{response: response}
	}
}

func (t *ticket) finish(response proto.Message) {
	t.answers <- answer{response: response, isLast: true}
}

func (t *ticket) fail(err error) { t.answers <- answer{err: err, isLast: true} }

// flight is a batch on its way.
type flight struct {
	tickets []*ticket
	// ctx is no caller's own, so that none can cancel the others. It ends when nobody is left to hear the answer.
	ctx    context.Context
	cancel context.CancelFunc
	// releaseLane lets the next batch leave.
	releaseLane func()

	// The lane's lock guards these. unwoken counts the callers that still wait for their first answer, and present those
	// that have not returned. deserted says that one returned before its last answer.
	unwoken, present int
	deserted         bool
}

// carry puts a ticket in the next batch, and hands its responses to receive on the caller's goroutine.
func (l *lane) carry(ctx context.Context, t *ticket, receive func(proto.Message) error) error {
	t.answers = make(chan answer, 2)
	l.add(t)
	var got answer
	defer func() { l.leave(t, got.isLast) }()
	for first := true; ; first = false {
		select {
		case got = <-t.answers:
		case <-ctx.Done():
			got = answer{err: ctx.Err()}
		}
		if first {
			l.noteWoken(t)
		}
		err := got.err
		if err == nil {
			err = receive(got.response)
		}
		if err != nil || got.isLast {
			return err
		}
	}
}

func (l *lane) add(t *ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == l.maxCount || l.bytes+t.size > maxBatchBytes {
		if full := l.take(); full != nil {
			go l.fly(full)
		}
	}
	l.waiting = append(l.waiting, t)
	l.bytes += t.size
	if !l.held {
		l.held = true
		go l.dispatch()
	}
}

// noteWoken releases the lane once all the callers of a flight run again. Many of them have another request at once, and
// any that missed the next batch would have to wait for a whole call more.
func (l *lane) noteWoken(t *ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.flight == nil {
		t.withdrawn = true
		return
	}
	t.flight.unwoken--
	switch {
	case t.flight.unwoken == 0:
		t.flight.releaseLane()
	case !l.held:
		// The flight took longer than maxHold. Its first caller would now leave alone, and all the others wait behind it.
		l.holdFor(t.flight)
	}
}

func (l *lane) leave(t *ticket, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := t.flight
	if f == nil {
		return
	}
	f.present--
	f.deserted = f.deserted || !answered
	// A call that has answered everyone is about to end by itself, which is cheaper than cancelling it.
	if f.present == 0 && f.deserted {
		f.cancel()
	}
}

// take makes a flight of the tickets that wait, or gives nil if there are none. It is called with mu held.
func (l *lane) take() *flight {
	f := &flight{tickets: make([]*ticket, 0, len(l.waiting)), releaseLane: func() {}}
	for _, t := range l.waiting {
		if !t.withdrawn {
			t.flight = f
			f.tickets = append(f.tickets, t)
		}
	}
	l.waiting = nil
	l.bytes = 0
	f.unwoken = len(f.tickets)
	f.present = len(f.tickets)
	if f.present == 0 {
		return nil
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f
}

// dispatch sends what waits, in a flight that holds the lane, or else frees the lane.
func (l *lane) dispatch() {
	if f := l.takeHolding(); f != nil {
		l.fly(f)
	}
}

func (l *lane) takeHolding() *flight {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.take()
	l.held = false
	if f != nil {
		l.holdFor(f)
	}
	return f
}

// holdFor keeps the next batch back until the flight releases the lane, or for maxHold. It is called with mu held.
func (l *lane) holdFor(f *flight) {
	l.held = true
	overdue := time.AfterFunc(maxHold, l.dispatch)
	f.releaseLane = func() {
		if overdue.Stop() {
			go func() {
				// The caller that has released the lane has yet to add its next request.
				runtime.Gosched()
				l.dispatch()
			}()
		}
	}
}

func (l *lane) fly(f *flight) {
	defer f.cancel()
	l.send(f)
}
