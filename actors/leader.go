package actors

import (
	"errors"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/claims"
	"github.com/muster/muster/actors/internal/events"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/reads"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/actors/internal/tally"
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
	// Private says that no worker outlasts the node. One on record that has not said hello in this term is
	// treated as gone without waiting for its timeout, and no minimum quality applies.
	Private bool
	// KeepsRequests promises that no request is changed after [Leader.Serve], which then need not copy a workflow.
	KeepsRequests bool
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
	tally     tally.Tally
	plans     plan.Cache
	outputs   claims.Registry
	staged    staging.Reader
	stopped   chan struct{}

	mu       sync.Mutex
	calls    map[*call]struct{}
	stopping bool
}

// SpawnLeader starts a LifecycleManager, which builds its children from what the store holds.
func SpawnLeader(rt Runtime, config LeaderConfig) *Leader {
	l := &Leader{rt: rt.inner(), config: config, stopped: make(chan struct{}), calls: map[*call]struct{}{}}
	l.plans.KeepsSpecs = config.KeepsRequests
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

func unavailable(cause error) error {
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "%v", cause)
}
