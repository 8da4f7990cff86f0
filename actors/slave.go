package actors

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// absenceLimit is how long a worker that is offline is remembered.
const absenceLimit = 30 * 24 * time.Hour

// internal marks a message that is not from the worker, and so does not reset its Slave's timeout.
type internal struct{}

func (internal) NotInfluenceReceiveTimeout() {}

type (
	unlinked struct {
		internal
		peer *actor.PID
	}
	// admitted arrives once the worker's record from a hello has been committed.
	admitted struct {
		internal
		peer    *actor.PID
		session uint64
	}
	// released tells the LifecycleManager to close the link of a worker that is now committed as offline.
	released      struct{ peer *actor.PID }
	silenceJudged struct {
		internal
		// grace, if above zero, is how much longer the worker has.
		grace time.Duration
	}
	// dismiss says that the worker will never be back.
	dismiss struct{ internal }
	// overdue says that the worker has been offline for absenceLimit, unless it has come back since.
	overdue struct{ internal }
	drain   struct {
		internal
		call *call
		on   bool
	}
	// catchUp is a barrier. It reaches the Slave behind the worker's earlier frames, and the call then goes to the
	// Prorater behind whatever those frames made the Slave send there.
	catchUp struct {
		internal
		call *call
	}
	runCheck struct {
		internal
		check *wire.Check
	}
)

// challenge records that another process has said hello under the name of a worker that still seems connected.
type challenge struct {
	hello *Received
	since time.Time
	// closed says that the link of that hello has closed.
	closed bool
}

// slave is a Slave, which represents one worker on the leader. This file handles the worker's membership, and
// slave_attempts.go handles the attempts that it holds.
type slave struct {
	deps   *dependencies
	record *wire.WorkerRecord
	// peer is nil while there is no link. The worker is given work once it is welcomed.
	peer     *actor.PID
	session  uint64
	welcomed bool
	// suspected says that the receive timeout has fired, and that nothing has come from the worker since.
	suspected  bool
	challenger *challenge
	accepting  bool
	exhausted  bool
	quality    float64
	gone       bool
	// worksUntil is when a worker with a time limit hands its jobs back, by the leader's clock.
	worksUntil time.Time
	// ignoresDrain is set on a private node until a request drains its worker. A drain that is on record from an earlier
	// run would leave this one with no worker.
	ignoresDrain bool
	// asked holds the workflows for which the worker has been asked to run a detector. Its verdicts on any others are
	// ignored.
	asked map[int64]bool

	holdings
}

func newSlave(deps *dependencies, record *wire.WorkerRecord) *slave {
	return &slave{deps: deps, record: record, quality: 1, ignoresDrain: deps.Private, asked: map[int64]bool{}}
}

func (s *slave) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		ctx.SetReceiveTimeout(s.deps.settings.timeout)
	case *actor.Stopped:
		s.confirmTimer.Cancel()
	case *Received:
		s.receiveFrame(ctx, message)
	case *LinkMoving:
		s.noteMovement(ctx, message)
	case admitted:
		s.welcome(ctx, message)
	case unlinked:
		s.linkClosed(ctx, message.peer)
	case *actor.ReceiveTimeout:
		s.suspected = true
		ctx.Send(ctx.Parent(), silent{ctx.Self()})
	case silenceJudged:
		s.timeOut(ctx, message.grace)
	case dismiss:
		s.record.Info = &messages.WorkerInfo{Name: s.name(), Ephemeral: true}
		s.goOffline(ctx, "its node stopped")
	case overdue:
		if s.record.Offline {
			s.goOffline(ctx, "it stayed away")
		}
	case drain:
		s.drain(ctx, message)
	case catchUp:
		ctx.Send(s.deps.prorater, message.call)
	case runCheck:
		s.pending.Checks, s.asked[message.check.Workflow] = append(s.pending.Checks, message.check), true
	case endPrograms:
		s.endPrograms(message.workflow)
	case mailTo:
		// The link may drop or delay a frame with mail, so mail has a frame of its own. What is pending goes first,
		// because it may hold the assignment of the member that the mail is for.
		s.send(ctx)
		if s.welcomed {
			ctx.Send(s.peer, s.deps.actions(s.session, &wire.Actions{Mail: []*wire.Mail{message.mail}}))
		}
	case *orders:
		s.obey(ctx, message)
		s.sendSoon(ctx)
		return
	case sendDue:
		s.sendAsked = false
	case writeOff:
		s.writeOff(ctx, message.result)
	case roomGranted:
		s.resume(message.resumes)
	case confirmDue:
		s.expireUnconfirmed(ctx)
	case leaseGranted:
		if message.session == s.session {
			s.pending.Lease = message.lease
		}
	}
	s.send(ctx)
	s.announceFirsts(ctx)
}

func (s *slave) name() string { return s.record.Info.Name }

func (s *slave) linkedTo(peer *actor.PID) bool { return s.peer != nil && s.peer.Equal(peer) }

func (s *slave) receiveFrame(ctx actor.Context, received *Received) {
	frame := received.Frame.(*wire.WorkerFrame)
	if s.gone {
		// This Slave is finished. Close the link, so that the worker's next hello gets a new Slave.
		ctx.Stop(received.Peer)
		return
	}
	if frame.GetHello() != nil {
		s.greet(ctx, received)
	}
	if !s.linkedTo(received.Peer) || frame.Session != s.session {
		return
	}
	s.suspected = false
	ctx.SetReceiveTimeout(s.deps.settings.timeout)
	switch body := frame.Body.(type) {
	case *wire.WorkerFrame_Heartbeat:
		if c := s.challenger; c != nil && body.Heartbeat.GetProbed() {
			s.challenger = nil
			ctx.Send(c.hello.Peer, s.deps.rejection(c.hello.Frame.(*wire.WorkerFrame).Session,
				fmt.Sprintf("a worker named %q is already running; stop that one, or give this one another name", s.name())))
		}
		s.heartbeat(ctx, body.Heartbeat)
	case *wire.WorkerFrame_Report:
		s.report(ctx, body.Report)
	case *wire.WorkerFrame_Goodbye:
		s.returnUnconfirmed(ctx)
		s.goOffline(ctx, "it shut down")
	}
}

func (s *slave) greet(ctx actor.Context, received *Received) {
	frame := received.Frame.(*wire.WorkerFrame)
	hello := frame.GetHello()
	same := hello.Info.Instance == s.record.Info.Instance
	switch {
	case same && frame.Session <= s.session:
		if frame.Session == s.session && s.welcomed {
			s.sendWelcome(ctx)
		}
		return
	case !same && s.peer != nil && !s.outlasted(received):
		return
	}
	if s.peer != nil && !s.linkedTo(received.Peer) {
		ctx.Stop(s.peer)
	}
	changed := s.record.Offline || !proto.Equal(hello.Info, s.record.Info)
	s.peer, s.session, s.welcomed, s.challenger = received.Peer, frame.Session, false, nil
	s.record.Info, s.record.Offline = hello.Info, false
	s.worksUntil = time.Time{}
	clear(s.asked)
	if len(hello.CachedFiles) > 0 || !same {
		ctx.Send(s.deps.prorater, placement.Cached{Worker: s.name(), Hashes: hello.CachedFiles})
	}
	s.resynchronise(ctx, hello.Heartbeat)
	if then := (admitted{peer: s.peer, session: s.session}); changed {
		s.deps.Logger.Info("a worker joined", "worker", s.name())
		s.commit(ctx, ctx.Self(), then)
	} else {
		s.welcome(ctx, then)
	}
}

// outlasted distinguishes a restarted worker from a second worker of the same name, by probing the process that is
// already connected. It reports whether that process has been silent for long enough to be replaced.
func (s *slave) outlasted(hello *Received) bool {
	instance := func(r *Received) uint64 { return r.Frame.(*wire.WorkerFrame).GetHello().Info.Instance }
	now := s.deps.Clock.Now()
	if s.challenger == nil || instance(s.challenger.hello) != instance(hello) {
		s.challenger = &challenge{since: now}
	}
	s.challenger.hello, s.challenger.closed, s.pending.Probe = hello, false, true
	return now.Sub(s.challenger.since) >= max(s.deps.settings.interval, s.deps.settings.timeout/8)
}

func (s *slave) commit(ctx actor.Context, to *actor.PID, then any) {
	c := &change{to: to, then: then}
	c.event = &messages.WorkerEvent{Name: s.name(), Online: !s.record.Offline, Draining: s.record.Draining}
	if s.gone {
		c.writes.Delete(records.Worker(s.name()))
	} else {
		c.writes.Put(records.Worker(s.name()), s.record)
	}
	ctx.Send(s.deps.journal, c)
}

func (s *slave) welcome(ctx actor.Context, a admitted) {
	if s.linkedTo(a.peer) && a.session == s.session {
		s.welcomed = true
		s.announce(ctx)
		s.sendWelcome(ctx)
		ctx.Send(ctx.Parent(), memberChanged{name: s.name(), detectors: s.record.Info.Detectors})
	}
}

func (s *slave) sendWelcome(ctx actor.Context) {
	frame := s.deps.frame(s.session)
	frame.Body = &wire.LeaderFrame_Welcome{Welcome: &wire.Welcome{
		HeartbeatInterval: durationpb.New(s.deps.settings.interval), HeartbeatTimeout: durationpb.New(s.deps.settings.timeout),
		Runs: s.readsRuns(), Delays: true, Parking: true,
	}}
	ctx.Send(s.peer, frame)
}

// announce sends the worker's current state to the Prorater.
func (s *slave) announce(ctx actor.Context) { ctx.Send(s.deps.prorater, s.presence()) }

func (s *slave) presence() placement.Presence {
	presence := placement.Presence{
		Info: s.record.Info, Online: !s.record.Offline, Linked: s.welcomed,
		Accepting: s.accepting, Exhausted: s.exhausted, Draining: s.record.Draining && !s.ignoresDrain, Quality: s.quality,
	}
	if s.record.Offline {
		presence.OfflineAt = s.record.OfflineAt
	} else {
		presence.WorksUntil = s.worksUntil
	}
	for _, id := range slices.Sorted(maps.Keys(s.strays)) {
		presence.Strays = append(presence.Strays, s.strays[id])
	}
	return presence
}

// noteCondition records what a heartbeat says about the machine, and reports whether anything changed.
func (s *slave) noteCondition(heartbeat *wire.Heartbeat) (changed bool) {
	quality := 0.0
	if q := heartbeat.GetQuality(); q > 0 {
		quality = math.Round(min(q, 1)*100) / 100
	}
	changed = quality != s.quality || heartbeat.GetAccepting() != s.accepting || heartbeat.GetExhausted() != s.exhausted
	s.exhausted = heartbeat.GetExhausted()
	s.quality, s.accepting = quality, heartbeat.GetAccepting()
	return s.noteTimeLeft(heartbeat) || changed
}

// noteTimeLeft works out when the worker's time is up, and reports whether that has changed. A heartbeat that was slow
// on its way makes that seem later than it is, so the earliest answer stands, unless no delay explains the difference.
func (s *slave) noteTimeLeft(heartbeat *wire.Heartbeat) (changed bool) {
	const jitter = 50 * time.Millisecond
	was := s.worksUntil
	if heartbeat == nil || heartbeat.TimeLeftNanos == nil {
		s.worksUntil = time.Time{}
		return !was.IsZero()
	}
	until := s.deps.Clock.Now().Add(time.Duration(heartbeat.GetTimeLeftNanos()))
	if later := until.Sub(was); later >= -jitter && later <= s.deps.settings.timeout {
		return false
	}
	s.worksUntil = until
	return true
}

func (s *slave) linkClosed(ctx actor.Context, peer *actor.PID) {
	c := s.challenger
	if c != nil && c.hello.Peer.Equal(peer) {
		// Keep the challenge: the challenger will dial again, and the time that it has waited still counts.
		c.closed = true
	}
	if !s.linkedTo(peer) {
		return
	}
	s.peer, s.welcomed, s.challenger = nil, false, nil
	s.announce(ctx)
	s.returnUnsent(ctx)
	ctx.Send(ctx.Parent(), memberChanged{name: s.name()})
	if c != nil && !c.closed {
		s.receiveFrame(ctx, c.hello)
	}
}

func (s *slave) timeOut(ctx actor.Context, grace time.Duration) {
	switch {
	case !s.suspected:
	case grace > 0:
		ctx.SetReceiveTimeout(grace)
	default:
		s.goOffline(ctx, fmt.Sprintf("it sent nothing for %s", s.deps.settings.timeout))
	}
}

func (s *slave) goOffline(ctx actor.Context, cause string) {
	if s.gone {
		return
	}
	ctx.CancelReceiveTimeout()
	was, peer := s.record.Offline, s.peer
	s.record.Offline, s.peer, s.welcomed, s.suspected, s.strays = true, nil, false, false, nil
	now := s.deps.Clock.Now()
	if !was {
		s.record.OfflineAt = timestamppb.New(now)
	}
	if s.record.Info.Slots > 0 {
		s.announce(ctx)
	}
	s.returnUnsent(ctx)
	running := s.countRunning()
	for _, h := range s.live() {
		s.lose(ctx, h, running, fmt.Sprintf("worker %q went offline: %s", s.name(), cause))
	}
	until := s.record.OfflineAt.AsTime().Add(absenceLimit)
	// Keep the record while an exclusive attempt holds a lease. The attempt may still be running, and the next leader
	// needs the record to wait for that lease too.
	s.gone = (s.record.Info.Ephemeral || !now.Before(until)) && !s.holdsLease()
	if !was {
		s.deps.Logger.Info("a worker went offline", "worker", s.name(), "cause", cause)
	}
	switch {
	case peer != nil:
		s.commit(ctx, ctx.Parent(), released{peer: peer})
	case !was || s.gone:
		s.commit(ctx, nil, nil)
	}
	if s.gone {
		ctx.Send(s.deps.prorater, workerGone{s.name()})
	}
	ctx.Send(ctx.Parent(), memberChanged{name: s.name(), gone: s.gone, keepUntil: until})
}

func (s *slave) drain(ctx actor.Context, d drain) {
	if s.gone {
		ctx.Send(ctx.Parent(), d.call)
		return
	}
	s.record.Draining = d.on
	s.ignoresDrain = false
	s.announce(ctx)
	s.commit(ctx, ctx.Parent(), answer{d.call, &messages.DrainResponse{}})
}
