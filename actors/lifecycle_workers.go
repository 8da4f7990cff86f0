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

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// maxWorkerInfo limits the encoded size of a worker's description of itself, because that is stored and listed.
const maxWorkerInfo = 1 << 20

// link is a connection from a worker.
type link struct {
	peer    *actor.PID
	session uint64
	// name is the worker's name from the first hello on this link. A later hello may not use another.
	name string
	// slave is nil until the worker has said hello to the current build.
	slave *actor.PID
	// hello holds a hello that arrived during a rebuild, to be handled when that ends.
	hello *Received
}

// member is a worker that has a Slave.
type member struct {
	slave *actor.PID
	// detectors names the Go detectors that the worker can run. It is empty while the worker is not connected.
	detectors []string
}

type (
	memberChanged struct {
		name      string
		detectors []string
		// gone says that the Slave has nothing left to do.
		gone bool
		// keepUntil is when the worker's record expires. It is set only while the worker is offline.
		keepUntil time.Time
	}
	pulse struct{}
	// silent reports that a Slave's receive timeout has fired. The LifecycleManager makes the final decision, because
	// every frame passes through it, so its answer cannot overtake a heartbeat that is still in a mailbox.
	silent struct{ slave *actor.PID }
)

func (m *lifecycleManager) spawnSlave(ctx actor.Context, record *wire.WorkerRecord) *member {
	reg, name := m.registry, record.Info.GetName()
	pid := reg.spawn(ctx, child{kind: "slave", worker: name}, newSlave(reg.dependencies, record), seam.WithReceiveTimeout(reg.Clock))
	reg.members[name] = &member{slave: pid}
	return reg.members[name]
}

func (m *lifecycleManager) noteMember(ctx actor.Context, changed memberChanged) {
	member := m.registry.members[changed.name]
	absent := workerAbsent{name: changed.name, slave: member.slave}
	if !changed.gone {
		absent.until = changed.keepUntil
	}
	ctx.Send(m.registry.retention, absent)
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
	case reg == nil || reg.abandoning:
		if hello != nil {
			l.hello = received
		}
	case frame.GetBody() == nil || frames.Newer(frame.Epoch, frame.Term, reg.epoch, reg.Term):
		ctx.Stop(l.peer)
	case hello != nil:
		m.acceptHello(ctx, l, received, hello)
	case l.slave == nil:
		m.askHello(ctx, l)
	default:
		ctx.Send(l.slave, received)
	}
}

func (m *lifecycleManager) acceptHello(ctx actor.Context, l *link, received *Received, hello *wire.Hello) {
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
		m.dismissEarlierWorkers(ctx, l.name)
	}
}

// dismissEarlierWorkers ends the workers on a private node's record that have not said hello in this term. They ended with
// the node's last run, so their jobs need not wait for a timeout.
func (m *lifecycleManager) dismissEarlierWorkers(ctx actor.Context, arrived string) {
	if m.greeted == nil {
		m.greeted = map[string]bool{}
	}
	m.greeted[arrived] = true
	for _, name := range slices.Sorted(maps.Keys(m.registry.members)) {
		if !m.greeted[name] {
			ctx.Send(m.registry.members[name].slave, dismiss{})
		}
	}
}

func checkHello(hello *wire.Hello, earlierName string) error {
	switch info := hello.Info; {
	case hello.Protocol > frames.Protocol:
		return fmt.Errorf("the worker speaks protocol %d and the leader only %d; upgrade the servers first", hello.Protocol, frames.Protocol)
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

// detectPause notices that this process has been paused or starved of CPU, and then gives all workers another full
// timeout. During the pause they may have hung up, or their heartbeats may have gone unread, through no fault of
// theirs.
func (m *lifecycleManager) detectPause(ctx actor.Context) {
	reg := m.registry
	now := reg.Clock.Now()
	if now.Sub(reg.lastPulse) > reg.settings.interval {
		reg.graceUntil = now.Add(reg.settings.timeout)
	}
	reg.lastPulse = now
	m.pulse.Set(reg.Runtime, reg.settings.interval/2, ctx.Self(), pulse{})
}

func (m *lifecycleManager) judgeSilence(ctx actor.Context, s silent) {
	m.detectPause(ctx)
	ctx.Send(s.slave, silenceJudged{grace: m.registry.graceUntil.Sub(m.registry.lastPulse)})
}
