package actors

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// protocol is the version of the frames. A leader takes workers of its own version and older.
const protocol = 1

// maxWorkerInfo is the most bytes in what a worker says of itself, which is stored and listed.
const maxWorkerInfo = 1 << 20

// link is a connection from a worker.
type link struct {
	peer    *actor.PID
	session uint64
	// name is what it first said hello as. It can speak for no other.
	name string
	// slave is nil until it has said hello to this build.
	slave *actor.PID
	// hello is one that came during a rebuild.
	hello *Received
}

// member is a worker that has a Slave.
type member struct {
	slave *actor.PID
	// detectors is empty while it is not connected.
	detectors []string
}

type (
	memberChanged struct {
		name      string
		detectors []string
		// gone says that the Slave has nothing left to do.
		gone bool
		// keepUntil is set while the worker is offline.
		keepUntil time.Time
	}
	pulse struct{}
	// silent is a Slave's receive timeout. The LifecycleManager has the last word, because every
	// frame passes through it: its answer cannot overtake one.
	silent struct{ slave *actor.PID }
)

type orderKind int

const (
	orderLaunch orderKind = iota
	// orderAdopt is for an attempt that was launched before this build.
	orderAdopt
	orderAcknowledge
	orderAbort
	orderRecall
	orderSaved
)

type order struct {
	kind    orderKind
	attempt *progress.Attempt
	// These go with some kinds: the attempt's new Job, the checkpoint that was saved, the abort.
	job      *actor.PID
	sequence uint64
	abort    *wire.Abort
}

// orders is what a commit of one workflow means for its workers.
type orders struct {
	internal
	workflow int64
	list     []order
	gangs    []progress.Gang
	// pid is the Workflow's, which the LifecycleManager fills in.
	pid *actor.PID
}

func (o *orders) abort(outcome messages.Outcome, reason string, attempts []*progress.Attempt) {
	for _, attempt := range attempts {
		o.list = append(o.list, order{kind: orderAbort, attempt: attempt, abort: &wire.Abort{Attempt: attempt.ID, Outcome: outcome, Reason: reason}})
	}
}

func (o *orders) add(kind orderKind, attempts ...*progress.Attempt) {
	o.list = slices.Grow(o.list, len(attempts))
	for _, attempt := range attempts {
		o.list = append(o.list, order{kind: kind, attempt: attempt})
	}
}

// forward spawns the Gangs and Jobs that orders call for, and hands each Slave its share.
func (m *lifecycleManager) forward(ctx actor.Context, all *orders) {
	reg, live := m.registry, m.registry.workflows[all.workflow]
	for _, formed := range all.gangs {
		m.spawnGang(ctx, all.workflow, formed)
	}
	for i, o := range all.list {
		if o.kind == orderLaunch || o.kind == orderAdopt {
			reg.nextJob = &job{deps: reg.dependencies, attempt: o.attempt, owner: cmp.Or(live.gangs[o.attempt.Step.Number], live.pid)}
			all.list[i].job = ctx.SpawnPrefix(reg.jobProps, live.jobName)
		}
		reg.idsRunLow = reg.idsRunLow || o.kind == orderLaunch && o.attempt.ID&halfOfAttempts != 0
	}
	for name, list := range groupBy(all.list, func(o *order) string { return o.attempt.Worker }) {
		if member := reg.members[name]; member != nil {
			ctx.Send(member.slave, &orders{workflow: all.workflow, list: list, pid: live.pid})
			continue
		}
		for _, o := range list {
			if o.job != nil {
				ctx.Send(o.job, unstarted(o.attempt.ID))
			}
		}
	}
}

func unstarted(attempt uint64) *wire.Result {
	return &wire.Result{Attempt: attempt, Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true}
}

func (m *lifecycleManager) spawnSlave(ctx actor.Context, record *wire.WorkerRecord) *member {
	reg, name := m.registry, record.Info.GetName()
	reg.members[name] = &member{slave: spawnChild(ctx, reg.dependencies, "slave-0-"+name, newSlave(reg.dependencies, record), withReceiveTimeout(reg.Clock))}
	return reg.members[name]
}

func (m *lifecycleManager) noteMember(ctx actor.Context, changed memberChanged) {
	member := m.registry.members[changed.name]
	delete(m.registry.keeper.absent, changed.name)
	if !changed.keepUntil.IsZero() && !changed.gone {
		m.registry.keeper.absent[changed.name] = changed.keepUntil
	}
	member.detectors = changed.detectors
	if changed.gone {
		delete(m.registry.members, changed.name)
		ctx.Poison(member.slave)
	}
}

func (m *lifecycleManager) slaveWithDetector(name string) (slave *actor.PID) {
	first := ""
	for worker, member := range m.registry.members {
		if slices.Contains(member.detectors, name) && (slave == nil || worker < first) {
			first, slave = worker, member.slave
		}
	}
	return slave
}

// route takes a frame to its worker's own Slave.
func (m *lifecycleManager) route(ctx actor.Context, received *Received) {
	frame, _ := received.Frame.(*wire.WorkerFrame)
	l := m.links[received.Peer.Id]
	if l == nil {
		l = &link{peer: received.Peer}
		m.links[received.Peer.Id] = l
	}
	l.session = max(l.session, frame.GetSession())
	reg, hello := m.registry, frame.GetHello()
	switch {
	case reg == nil:
		if hello != nil {
			l.hello = received
		}
	case frame.GetBody() == nil || newer(frame.Epoch, frame.Term, reg.epoch, reg.Term):
		ctx.Stop(l.peer)
	case hello != nil:
		m.admit(ctx, l, received, hello)
	case l.slave == nil:
		m.askHello(ctx, l)
	default:
		ctx.Send(l.slave, received)
	}
}

// newer reports whether the first epoch and term come after the second.
func newer(epoch, term, thanEpoch, thanTerm uint64) bool {
	return epoch > thanEpoch || epoch == thanEpoch && term > thanTerm
}

func (m *lifecycleManager) admit(ctx actor.Context, l *link, received *Received, hello *wire.Hello) {
	reg := m.registry
	if err := cmp.Or(m.rejectionOf(hello.Info.GetName()), checkHello(hello, l.name)); err != nil {
		ctx.Send(l.peer, reg.rejection(l.session, err.Error()))
		return
	}
	l.name = hello.Info.Name
	member := reg.members[l.name]
	if member == nil {
		member = m.spawnSlave(ctx, &wire.WorkerRecord{Info: &messages.WorkerInfo{Name: l.name}, Offline: true})
	}
	l.slave = member.slave
	ctx.Send(l.slave, received)
	if reg.Private {
		for _, name := range slices.Sorted(maps.Keys(reg.members)) {
			if name != l.name {
				ctx.Send(reg.members[name].slave, dismiss{})
			}
		}
	}
}

func checkHello(hello *wire.Hello, earlierName string) error {
	switch info := hello.Info; {
	case hello.Protocol > protocol:
		return fmt.Errorf("the worker speaks protocol %d and the leader only %d; upgrade the servers first", hello.Protocol, protocol)
	case info.GetName() == "" || plan.CheckName(info.Name) != nil:
		return fmt.Errorf("a worker needs a name of up to %d printable bytes", messages.MaxName)
	case earlierName != "" && info.Name != earlierName:
		return errors.New("a worker cannot change its name")
	case proto.Size(info) > maxWorkerInfo:
		return fmt.Errorf("the worker's labels, functions and GPUs are over the limit of %d MiB", maxWorkerInfo>>20)
	case info.Slots < 1 || info.Slots > messages.MaxSlots:
		return fmt.Errorf("a worker has from 1 to %d slots, not %d", messages.MaxSlots, info.Slots)
	case len(slices.Compact(slices.Sorted(slices.Values(info.Capacity.GetGpuIds())))) != len(info.Capacity.GetGpuIds()):
		return errors.New("the worker names a GPU twice")
	}
	return nil
}

func (deps *dependencies) frame(session uint64) *wire.LeaderFrame {
	return &wire.LeaderFrame{Epoch: deps.epoch, Term: deps.Term, Session: session}
}

func (deps *dependencies) actions(session uint64, actions *wire.Actions) *wire.LeaderFrame {
	frame := deps.frame(session)
	frame.Body = &wire.LeaderFrame_Actions{Actions: actions}
	return frame
}

func (deps *dependencies) rejection(session uint64, reason string) *wire.LeaderFrame {
	frame := deps.frame(session)
	frame.Body = &wire.LeaderFrame_Rejection{Rejection: &wire.Rejection{Reason: reason}}
	return frame
}

func (m *lifecycleManager) askHello(ctx actor.Context, l *link) {
	ctx.Send(l.peer, m.registry.actions(l.session, &wire.Actions{SayHello: true}))
}

func (m *lifecycleManager) resumeLinks(ctx actor.Context) {
	for _, id := range slices.Sorted(maps.Keys(m.links)) {
		l := m.links[id]
		hello := l.hello
		l.slave = nil
		l.hello = nil
		if hello != nil {
			m.route(ctx, hello)
		} else {
			m.askHello(ctx, l)
		}
	}
}

func (m *lifecycleManager) dropLink(ctx actor.Context, down *LinkDown) {
	if l := m.links[down.Peer.GetId()]; l != nil {
		delete(m.links, l.peer.Id)
		if l.slave != nil && m.registry != nil {
			ctx.Send(l.slave, unlinked{peer: l.peer})
		}
	}
}

// detectPause notices that this process has been paused or starved: workers may then have left, or
// their heartbeats be unread, through no fault of theirs.
func (m *lifecycleManager) detectPause(ctx actor.Context) {
	reg := m.registry
	now := reg.Clock.Now()
	if now.Sub(reg.lastPulse) > reg.settings.interval {
		reg.graceUntil = now.Add(reg.settings.timeout)
	}
	reg.lastPulse = now
	m.pulse.set(reg.Runtime, reg.settings.interval/2, ctx.Self(), pulse{})
}

func (m *lifecycleManager) judgeSilence(ctx actor.Context, s silent) {
	m.detectPause(ctx)
	ctx.Send(s.slave, silenceJudged{grace: m.registry.graceUntil.Sub(m.registry.lastPulse)})
}
