package actors

import (
	"fmt"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/blame"
	"github.com/muster/muster/actors/internal/claims"
	"github.com/muster/muster/actors/internal/progress"
)

// waiter blocks until done is closed, or gives the reason why it will wait no longer.
type waiter func(done <-chan struct{}) error

// call is a request on its way through the actors. The first call of finish sets its answer, and later ones
// are ignored.
type call struct {
	request any
	// workflow is the one that the request is about, if it is about one.
	workflow int64
	// culprit is what a panic over the request is charged to. It is the same when the client sends the request again, so
	// that repeated panics add up.
	culprit blame.Culprit
	// claim holds the outputs of the workflow that a submit or a retry would make live.
	claim *claims.Claim
	// from is the attempt that cancels a descendant, or whose submit leads to the retry of a child.
	from *progress.Attempt

	finished atomic.Bool
	done     chan struct{}
	response proto.Message
	err      error
}

// newCall makes a call. Its identity must be the same for repeats of the request, and differ from that of any other.
func newCall(request any, identity string) *call {
	return &call{request: request, culprit: blame.Culprit{Request: identity}, done: make(chan struct{})}
}

// callAbout makes a call that is routed to a workflow's actor if it has one.
func callAbout(workflow int64, request any, verb string) *call {
	c := newCall(request, fmt.Sprint(verb, " ", workflow))
	c.workflow = workflow
	return c
}

func (c *call) isFinished() bool { return c.finished.Load() }

func (c *call) finish(response proto.Message, err error) {
	if c.finished.CompareAndSwap(false, true) {
		c.response, c.err = response, err
		close(c.done)
	}
}

// ask hands a call to the LifecycleManager and waits for the answer.
func (l *Leader) ask(c *call, wait waiter) (proto.Message, error) {
	l.hand(c, c)
	// If the wait gives up, its reason is also the call's error.
	_ = l.await(wait, c)
	return c.response, c.err
}

// hand sends the LifecycleManager a message that holds calls. They must then be passed to await.
func (l *Leader) hand(message any, calls ...*call) {
	l.mu.Lock()
	stopping := l.stopping
	for _, c := range calls {
		l.calls[c] = struct{}{}
	}
	l.mu.Unlock()
	if !stopping {
		l.rt.System.Root.Send(l.pid, message)
		return
	}
	for _, c := range calls {
		c.finish(nil, unavailable(errNotLeader))
	}
}

// await returns when the calls are finished. If wait gives up, it finishes the rest with that error, and returns it.
func (l *Leader) await(wait waiter, calls ...*call) (err error) {
	// The last is likely to finish last, so waiting for it first saves being woken for each of the others.
	for _, c := range slices.Backward(calls) {
		if err == nil && !c.isFinished() {
			err = wait(c.done)
		}
		if err != nil {
			c.finish(nil, err)
		}
		<-c.done
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range calls {
		delete(l.calls, c)
	}
	return err
}

// failCalls answers every outstanding call as unavailable, because the actors that held them are going away.
func (l *Leader) failCalls(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.calls {
		c.finish(nil, unavailable(cause))
	}
}
