package actors

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/events"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/reads"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/actors/internal/watchers"
	"github.com/muster/muster/messages"
)

// LeaderConfig is what a leader runs on.
type LeaderConfig struct {
	Store Store
	// Executor runs cancellation detectors: the one that looks for a file, and the Go functions named in
	// Detectors.
	Executor  Executor
	Detectors []string
	// Term fences this leader's commits and frames.
	Term uint64
	// The fields that are set in Settings are merged into the stored settings.
	Settings *messages.Settings
	// Private says that the node's own worker is the only one there can be. Any other worker on record is
	// treated as gone without waiting for its timeout, and no minimum quality applies.
	Private bool
	// ClaimFeature, if set, reports whether every server has a feature, and if so keeps out any that lacks it from then
	// on. The leader asks just before it first uses a feature that no workflow asked for. It must not block.
	ClaimFeature func(name string) bool
	// GaveUp, if set, is told when panics of no known cause have ended the leader's work for this term.
	// It must not block.
	GaveUp func(error)
}

// Leader is a LifecycleManager, for one term, as seen from outside the actors.
type Leader struct {
	rt        seam.Runtime
	config    LeaderConfig
	pid       *actor.PID
	reader    *reads.Reader
	watchers  *watchers.Registry
	listeners events.Listeners
	tally     tally
	plans     plan.Cache
	stopped   chan struct{}

	mu       sync.Mutex
	calls    map[*call]struct{}
	stopping bool
}

// SpawnLeader starts a LifecycleManager, which builds its children from what the store holds.
func SpawnLeader(rt Runtime, config LeaderConfig) *Leader {
	l := &Leader{rt: rt.inner(), config: config, stopped: make(chan struct{}), calls: map[*call]struct{}{}}
	l.watchers = watchers.NewRegistry(rt.Clock)
	l.reader = newReader(config.Store.View, l.watchers)
	kept := newTermState(config)
	l.pid = seam.SpawnRoot(l.rt, "leader", func() actor.Actor { return &lifecycleManager{leader: l, termState: kept} })
	return l
}

// PID is where the leader's end of each link sends.
func (l *Leader) PID() *actor.PID { return l.pid }

// Stop ends the term. The channel closes when all its actors have stopped.
func (l *Leader) Stop() <-chan struct{} {
	l.mu.Lock()
	again := l.stopping
	l.stopping = true
	l.mu.Unlock()
	if !again {
		l.failCalls(errNotLeader)
		l.watchers.Close(unavailable(errNotLeader))
		l.listeners.Close(unavailable(errNotLeader))
		l.rt.System.Root.Stop(l.pid)
	}
	return l.stopped
}

func (l *Leader) isStopping() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopping
}

var errNotLeader = errors.New("this server has stopped leading")

// waiter blocks until done is closed, or gives the reason why it will wait no longer.
type waiter func(done <-chan struct{}) error

// call is a request on its way through the actors. The first call of finish sets its answer, and later ones
// are ignored.
type call struct {
	request any
	// workflow is the one that the request is about, if it is about one.
	workflow int64

	finished atomic.Bool
	done     chan struct{}
	response proto.Message
	err      error
}

func (c *call) isFinished() bool { return c.finished.Load() }

func (c *call) finish(response proto.Message, err error) {
	if c.finished.CompareAndSwap(false, true) {
		c.response, c.err = response, err
		close(c.done)
	}
}

// ask hands a request to the LifecycleManager and waits for the answer.
func (l *Leader) ask(workflow int64, request any, wait waiter) (proto.Message, error) {
	c := &call{request: request, workflow: workflow, done: make(chan struct{})}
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

func unavailable(cause error) error {
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "%v", cause)
}
