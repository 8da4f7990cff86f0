package actors

import (
	"errors"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/blame"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// When rebuilds follow each other closely, the wait before each doubles from firstBackoff up to lastBackoff.
	firstBackoff = 10 * time.Millisecond
	lastBackoff  = time.Second
)

// termState is the state that lasts for a whole term of leadership. It survives both a rebuild and a panic of the
// LifecycleManager itself.
type termState struct {
	// greeted names the workers that have said hello to a private node.
	greeted map[string]bool
	// configured holds the settings from the leader's configuration, which a build merges into the stored ones. It is nil
	// once a request has changed the settings.
	configured *messages.Settings
	links      map[string]*link
	detectors  *localDetectors
	panics     blame.Ledger
	// ownPanicCharged says that the panic that is restarting the LifecycleManager has already been recorded in panics.
	ownPanicCharged bool
	// backoff is how long the last rebuild waited, and lastRebuild when it began.
	backoff     time.Duration
	lastRebuild time.Time
	// wall is used only by Retention.
	wall wallClock
}

func newTermState(config LeaderConfig) *termState {
	return &termState{configured: config.Settings, links: map[string]*link{}, detectors: newLocalDetectors(config)}
}

type (
	// askBarrier and barrierDone name their rebuild, so that they can be ignored if another has replaced it.
	askBarrier  struct{ rebuild *rebuild }
	barrierDone struct {
		rebuild *rebuild
		err     error
	}
)

// rebuild is the state between stopping one set of children and spawning the next.
type rebuild struct {
	// stopping says that some of the old children have not stopped yet.
	stopping bool
	delay    seam.Timer
}

// lifecycleManager is the LifecycleManager. It spawns and supervises the leader's actors, and routes all requests and
// frames to them.
//
// It recovers from a child's panic and from a failed commit in the same way: it stops all children and builds them
// again from what is committed. A new leader does the same, so this path is well exercised; workers say hello again and
// their jobs keep running. Restarting one child alone would lose the messages that were on their way between it and its
// siblings.
type lifecycleManager struct {
	leader *Leader
	*termState
	// Either registry or rebuild is set, unless the manager has given up on rebuilding.
	registry *registry
	rebuild  *rebuild
	// stash holds the requests that came during a rebuild.
	stash []*call
	pulse seam.Timer
	// ending says that the manager itself is stopping or restarting.
	ending bool
	// building is the workflow, worker or request that a build is working on, which is blamed if the build panics.
	building blame.Culprit
}

func (m *lifecycleManager) Receive(ctx actor.Context) {
	defer m.chargeOwnPanic(ctx.Message())
	switch message := ctx.Message().(type) {
	case *actor.Started:
		m.start(ctx)
	case *actor.Restarting, *actor.Stopping:
		m.end()
	case *actor.Stopped:
		close(m.leader.stopped)
	case *actor.Terminated:
		m.noteTerminated(ctx, message.Who)
	case askBarrier:
		m.askBarrier(ctx, message.rebuild)
	case barrierDone:
		m.finishRebuild(ctx, message)
	case commitFailed:
		if m.owns(message.deps) {
			m.startRebuild(ctx, fmt.Errorf("a commit failed: %w", message.err))
		}
	case *Received:
		m.route(ctx, message)
	case *LinkMoving:
		m.routeMovement(ctx, message)
	case *LinkDown:
		m.dropLink(ctx, message)
	case submits:
		m.acceptSubmits(ctx, message)
	case *call:
		m.accept(ctx, message)
	default:
		m.dispatch(ctx, message)
	}
}

// dispatch handles the messages that need a running set of children, and drops them during a rebuild. After the last
// old child has stopped, a rebuild waits for barrierDone, which enters the mailbox behind everything that the old
// children sent. So none of their messages reaches the new children.
func (m *lifecycleManager) dispatch(ctx actor.Context, message any) {
	if m.registry == nil {
		return
	}
	switch message := message.(type) {
	case buildCommitted:
		m.finishBuild(ctx)
	case spawnWorkflows:
		m.spawnWorkflows(ctx, message)
	case *scheduledRun:
		m.routeRun(ctx, message)
	case *orders:
		m.forward(ctx, message)
		if m.registry.idsRunLow {
			m.startRebuild(ctx, errIDsRunLow)
		}
	case workflowRetired:
		m.retire(ctx, message)
	case answer:
		message.call.finish(message.response, nil)
	case settingsChanged:
		m.applySettings(ctx, message)
	case forFollower:
		m.askFollower(ctx, message)
	case parentOpened, parentsEnded:
		ctx.Send(m.registry.admission, message)
	case cancelChildren:
		m.cancelChildren(ctx, message)
	case publish:
		m.routeCancellation(ctx, message)
	case *wire.Check:
		m.routeCheck(ctx, message)
	case *wire.Verdict:
		m.routeVerdict(ctx, message)
	case forGang:
		m.sendGang(ctx, message.gang, message.message)
	case mailFrom:
		m.takeMail(ctx, message)
	case mailTo:
		m.routeMail(ctx, message)
	case gangEnded:
		m.dropGang(ctx, message)
	case memberChanged:
		m.noteMember(ctx, message)
	case released:
		ctx.Stop(message.peer)
	case silent:
		m.judgeSilence(ctx, message)
	case pulse:
		m.detectPause(ctx)
		if m.panics.Passed(m.registry.Clock.Now()) {
			m.startRebuild(ctx, errTrialPassed)
		}
	}
}

// These causes of a rebuild are routine, and are not logged as errors.
var (
	errSettingsChanged = errors.New("the settings have changed")
	errIDsRunLow       = errors.New("the leader is taking a new range of attempt ids")
)

func (m *lifecycleManager) owns(deps *dependencies) bool {
	return m.registry != nil && m.registry.dependencies == deps
}

func (m *lifecycleManager) start(ctx actor.Context) {
	if m.leader.isStopping() {
		// The manager was told to stop, but a panic restarted it first.
		ctx.Stop(ctx.Self())
	} else if m.lastRebuild.IsZero() {
		m.startRebuild(ctx, nil)
	} else {
		m.restartAfterPanic(ctx)
	}
}

func (m *lifecycleManager) end() {
	m.ending, m.registry = true, nil
	m.pulse.Cancel()
	if m.rebuild != nil {
		m.rebuild.delay.Cancel()
	}
}

func (m *lifecycleManager) startRebuild(ctx actor.Context, cause error) {
	rt := m.leader.rt
	if cause != nil {
		if !errors.Is(cause, errSettingsChanged) && !errors.Is(cause, errIDsRunLow) && !m.leader.isStopping() {
			rt.Logger.Error("rebuilding the leader's actors from what is committed", "cause", cause)
		}
		m.leader.failCalls(cause)
	}
	if now := rt.Clock.Now(); cause != nil && now.Sub(m.lastRebuild) < 2*lastBackoff {
		m.backoff, m.lastRebuild = min(max(2*m.backoff, firstBackoff), lastBackoff), now
	} else {
		m.backoff, m.lastRebuild = 0, now
	}
	m.pulse.Cancel()
	m.registry, m.stash, m.rebuild = nil, nil, &rebuild{stopping: true}
	for _, child := range ctx.Children() {
		ctx.Stop(child)
	}
	if err := m.panics.GaveUp(); err != nil {
		m.rebuild = nil
		m.giveUp(err)
	}
	m.resumeRebuild(ctx)
}

// resumeRebuild goes on to the barrier once the last of the old children has stopped.
func (m *lifecycleManager) resumeRebuild(ctx actor.Context) {
	if r := m.rebuild; r != nil && r.stopping && !m.ending && len(ctx.Children()) == 0 {
		r.stopping = false
		if m.backoff == 0 {
			m.askBarrier(ctx, r)
		} else {
			r.delay.Set(m.leader.rt, m.backoff, ctx.Self(), askBarrier{r})
		}
	}
}

// askBarrier commits an empty batch. When that succeeds, every commit that the old Journal started has been settled, so
// the store is safe to build from.
func (m *lifecycleManager) askBarrier(ctx actor.Context, r *rebuild) {
	if r == m.rebuild && !m.ending {
		root, self := ctx.ActorSystem().Root, ctx.Self()
		m.leader.config.Store.Commit(&wire.Batch{Term: m.leader.config.Term}, func(err error) { root.Send(self, barrierDone{r, err}) })
	}
}

func (m *lifecycleManager) finishRebuild(ctx actor.Context, done barrierDone) {
	if done.rebuild != m.rebuild || m.ending {
		return
	}
	err := done.err
	if err == nil {
		err = m.leader.config.Store.View(func(view View) error { return m.build(ctx, view) })
	}
	if err != nil {
		m.startRebuild(ctx, fmt.Errorf("the store is not usable: %w", err))
		return
	}
	stash := m.stash
	m.rebuild, m.stash = nil, nil
	m.detectPause(ctx)
	m.resumeLinks(ctx)
	for _, c := range stash {
		m.building = c.culprit
		m.serve(ctx, c)
	}
	m.building = blame.Culprit{}
}
