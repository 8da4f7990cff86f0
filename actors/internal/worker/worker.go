package worker

import (
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	firstRedial = 20 * time.Millisecond
	// leaveMargin is how long a leaving worker waits for the leader, and for functions to return.
	leaveMargin = 3 * time.Second

	shuttingDown = "the worker is shutting down"
)

type (
	leave       struct{}
	leaveAnyway struct{}
	redial      struct{}
	beat        struct{}
	readInbox   struct{}
)

// Actor is the Worker. This file handles its link and its heartbeats, tasks.go its attempts, and timeouts.go their
// timeouts.
type Actor struct {
	seam.Runtime
	Config
	handle *Handle
	born   time.Time
	// awakeAt is when the worker last noted that it was running. A long gap since then means that it was frozen.
	awakeAt time.Time

	// peer is nil while there is no link.
	peer              *actor.PID
	epoch, term       uint64
	session           uint64
	welcomed, wasEver bool
	interval, timeout time.Duration
	// unanswered counts the beats since the leader was last heard.
	unanswered int
	backoff    time.Duration
	lastCause  string

	// windingUp says that a leaving worker has only results left to deliver.
	leaving, windingUp, saidGoodbye bool
	beatTimer, dialTimer, giveUp    seam.Timer

	tasks
	rationing
	finisher
	timing
	residents
}

// Receive handles every message but those of the link, which have methods of their own.
func (w *Actor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		w.start(ctx)
	case *actor.Stopped:
		w.stop(ctx)
	case redial:
		w.Dial(ctx.Self())
	case beat:
		w.beat(ctx)
	case readInbox:
		w.readInbox(ctx)
	case aheadDue:
		w.aheadTimer.Cancel()
		w.readInbox(ctx)
	case programsDue:
		w.programTimer.Cancel()
		w.tendPrograms(ctx)
	case reportDue:
		w.reportTimer.Cancel()
		w.report(ctx)
	case timedOut:
		w.timeOut(message.attempt)
	case finish:
		w.beginFinishing(ctx)
	case parkDue:
		w.park(ctx, message.attempt)
	case graceOver:
		w.leaveIfDone(ctx)
	case idleDue:
		w.recheckIdleness(ctx)
	case limitDue:
		w.followLimit(ctx)
	case leave:
		w.leave(ctx, shuttingDown)
	case leaveAnyway:
		ctx.Stop(ctx.Self())
	}
}

// start also runs after a panic, in which any one message may have been lost. So it sets every timer again and starts a
// new session.
func (w *Actor) start(ctx actor.Context) {
	if w.handle.stopping.Load() {
		ctx.Stop(ctx.Self())
		return
	}
	w.hangUp(ctx)
	w.dialTimer.Cancel()
	w.reportTimer.Cancel()
	w.aheadTimer.Cancel()
	w.programTimer.Cancel()
	w.Dial(ctx.Self())
	w.planBeat(ctx)
	w.readInbox(ctx)
	for _, t := range w.byID.Values() {
		w.watchTimeout(ctx, t)
		w.replanParking(ctx, t)
	}
	w.leaving = false
	if w.handle.leaving.Load() {
		w.leave(ctx, shuttingDown)
	} else if w.handle.finishing.Load() {
		w.beginFinishing(ctx)
	}
	w.followLimit(ctx)
	w.recheckIdleness(ctx)
}

func (w *Actor) stop(ctx actor.Context) {
	w.hangUp(ctx)
	for _, t := range []*seam.Timer{&w.beatTimer, &w.dialTimer, &w.giveUp, &w.graceTimer, &w.reportTimer, &w.aheadTimer, &w.idleTimer, &w.limitTimer, &w.programTimer} {
		t.Cancel()
	}
	for _, t := range w.byID.Values() {
		t.timeout.Cancel()
		w.endWaits(t)
		t.stop(messages.Outcome_OUTCOME_LOST, "the worker stopped")
	}
	// The executor sees to those that still have a job.
	w.programs.EndIdle()
	w.endDuePrograms(ctx)
	close(w.handle.done)
}

func (w *Actor) linkedTo(peer *actor.PID) bool { return w.peer != nil && w.peer.Equal(peer) }

func (w *Actor) hangUp(ctx actor.Context) {
	if w.peer != nil {
		ctx.Stop(w.peer)
	}
	if w.welcomed {
		w.unlinkedAt = w.Clock.Now()
	}
	w.peer, w.welcomed = nil, false
}

// LinkUp starts a session on a new connection.
func (w *Actor) LinkUp(ctx actor.Context, peer *actor.PID) {
	w.hangUp(ctx)
	w.peer, w.unanswered = peer, 0
	w.sayHello(ctx)
}

// LinkDown handles the end of a connection or, with no peer, the failure to make one.
func (w *Actor) LinkDown(ctx actor.Context, peer *actor.PID, cause error) {
	current := peer == nil && w.peer == nil || w.linkedTo(peer)
	switch {
	case !current:
	case messages.CodeOf(cause) == messages.Refusal_CODE_DENIED:
		w.quit(ctx, cause)
	default:
		w.reconnect(ctx, cause)
	}
}

func (w *Actor) reconnect(ctx actor.Context, cause error) {
	w.hangUp(ctx)
	if w.leaving && w.byID.Len() == 0 {
		ctx.Stop(ctx.Self())
		return
	}
	if cause != nil && cause.Error() != w.lastCause {
		w.lastCause = cause.Error()
		w.Logger.Warn("no link to a leader; trying again", "worker", w.Info.Name, "cause", cause)
	}
	w.dialTimer.Set(w.Runtime, w.backoff, ctx.Self(), redial{})
	// The delay grows slowly at first, since an election is likely to end soon. It is capped at the heartbeat interval.
	w.backoff = min(w.backoff+w.backoff/5+firstRedial, w.interval)
}

func (w *Actor) quit(ctx actor.Context, cause error) {
	w.handle.err = cause
	w.handle.stopping.Store(true)
	ctx.Stop(ctx.Self())
}

func (w *Actor) frame() *wire.WorkerFrame {
	return &wire.WorkerFrame{Epoch: w.epoch, Term: w.term, Session: w.session}
}

func (w *Actor) sayHello(ctx actor.Context) {
	if w.welcomed {
		w.unlinkedAt = w.Clock.Now()
	}
	w.session, w.welcomed, w.saidGoodbye, w.seen, w.confirmed = w.session+1, false, false, 0, 0
	w.giveBackAhead()
	w.forgetResumes()
	w.sendHeartbeat(ctx, false)
}

// sendHeartbeat sends a heartbeat. Until the leader has answered the hello, it sends the hello again instead.
func (w *Actor) sendHeartbeat(ctx actor.Context, probed bool) {
	if w.peer == nil {
		return
	}
	now, frame := w.Clock.Now(), w.frame()
	w.noteAwake(now)
	heartbeat := &wire.Heartbeat{
		SentNanos: int64(now.Sub(w.born)), Free: w.used.Free(w.Info), Quality: w.Machine.Quality(),
		Accepting: w.takesJobs() && !w.full, Exhausted: w.full && w.takesJobs(), Held: w.held(now, w.welcomed), Seen: w.seen, Probed: probed,
		TimeLeftNanos: w.timeLeft(now),
	}
	w.confirmed = w.seen
	if w.welcomed {
		frame.Body = &wire.WorkerFrame_Heartbeat{Heartbeat: heartbeat}
	} else {
		frame.Body = &wire.WorkerFrame_Hello{Hello: &wire.Hello{Info: w.Info, Heartbeat: heartbeat, Protocol: frames.Protocol, CachedFiles: w.cachedFiles()}}
	}
	ctx.Send(w.peer, frame)
}

// beatPhases is the number of evenly spaced moments in a heartbeat interval at which workers send their heartbeats.
const beatPhases = 40

// planBeat schedules the next heartbeat, bringing it forward to one of the moments shared by all workers whose clocks
// are right. Waking up costs an idle leader more than handling a heartbeat, so it is cheaper to wake for many at once.
func (w *Actor) planBeat(ctx actor.Context) {
	now := w.Clock.Now()
	w.noteAwake(now)
	w.beatTimer.Set(w.Runtime, w.interval-now.Sub(now.Truncate(w.interval/beatPhases)), ctx.Self(), beat{})
}

// beat sends the periodic heartbeat. It hangs up on a leader that has not answered for a third of the timeout, which
// leaves time to find the next leader. It counts beats instead of elapsed time, so that a pause of the worker itself is
// not mistaken for the leader's silence.
func (w *Actor) beat(ctx actor.Context) {
	w.planBeat(ctx)
	w.followRation(ctx)
	if w.peer == nil {
		return
	}
	w.unanswered++
	if w.unanswered > max(1, int(w.timeout/3/w.interval)) {
		w.reconnect(ctx, errors.New("the leader has stopped answering"))
		return
	}
	w.sendHeartbeat(ctx, false)
	w.resendStale(ctx)
}

// Received handles a frame from the leader.
func (w *Actor) Received(ctx actor.Context, peer *actor.PID, frame *wire.LeaderFrame) {
	switch {
	case !w.linkedTo(peer):
		ctx.Stop(peer)
		return
	case frames.Newer(w.epoch, w.term, frame.GetEpoch(), frame.GetTerm()):
		w.reconnect(ctx, errors.New("the server no longer leads"))
		return
	case frame.GetSession() != w.session:
		return
	}
	w.epoch, w.term, w.unanswered = frame.Epoch, frame.Term, 0
	switch body := frame.Body.(type) {
	case *wire.LeaderFrame_Rejection:
		w.quit(ctx, messages.Refuse(messages.Refusal_CODE_DENIED, "the leader refused this worker: %s", body.Rejection.GetReason()))
	case *wire.LeaderFrame_Welcome:
		w.welcome(ctx, body.Welcome)
	case *wire.LeaderFrame_Actions:
		if body.Actions.GetSayHello() {
			w.sayHello(ctx)
		} else if w.welcomed {
			w.obey(ctx, body.Actions)
		}
	}
}

func (w *Actor) welcome(ctx actor.Context, welcome *wire.Welcome) {
	if w.welcomed {
		return
	}
	w.welcomed, w.backoff, w.lastCause = true, 0, ""
	w.sendsRuns = welcome.GetRuns()
	w.leaderDelays = welcome.GetDelays()
	w.leaderParks = welcome.GetParking()
	w.reportParked()
	w.timeout = welcome.GetHeartbeatTimeout().AsDuration()
	if interval := welcome.GetHeartbeatInterval().AsDuration(); interval > 0 && interval != w.interval {
		w.interval = interval
		w.planBeat(ctx)
	}
	w.Logger.Info("connected to the leader", "worker", w.Info.Name, "term", w.term)
	if !w.wasEver {
		w.wasEver = true
		w.idleSince = time.Time{}
		close(w.handle.ready)
	}
	if !w.takesJobs() {
		w.sendHeartbeat(ctx, false)
	}
	w.startWaiting(ctx)
	w.resendAll(ctx)
	w.recheckIdleness(ctx)
}

// leave hands the jobs back, giving this reason, and then ends the worker.
func (w *Actor) leave(ctx actor.Context, reason string) {
	if w.leaving {
		return
	}
	w.leaving = true
	w.sendHeartbeat(ctx, false)
	var longest time.Duration
	for _, t := range w.byID.Values() {
		if t.execution != nil && t.Function == "" {
			longest = max(longest, time.Duration(t.KillAfterNanos))
		}
		w.abort(t, messages.Outcome_OUTCOME_HANDED_BACK, reason)
	}
	w.giveUp.Set(w.Runtime, longest+leaveMargin, ctx.Self(), leaveAnyway{})
	w.report(ctx)
	w.leaveIfDone(ctx)
}

// leaveIfDone lets a leaving worker go once it holds no tasks. It says goodbye, and the leader answers by closing the
// link.
func (w *Actor) leaveIfDone(ctx actor.Context) {
	switch {
	case !w.leaving:
		if w.finishing {
			w.leaveIfFinished(ctx)
		}
		w.watchIdleness(ctx)
	case w.byID.Len() > 0:
		if w.used.Idle() && !w.windingUp {
			w.windingUp = true
			w.giveUp.Set(w.Runtime, leaveMargin, ctx.Self(), leaveAnyway{})
		}
	case !w.welcomed:
		ctx.Stop(ctx.Self())
	case !w.saidGoodbye:
		frame := w.frame()
		frame.Body, w.saidGoodbye = &wire.WorkerFrame_Goodbye{Goodbye: &wire.Goodbye{}}, true
		ctx.Send(w.peer, frame)
	}
}

// LinkMoving resets the timeouts that exist to detect a leader that has stopped, while a transfer is making progress.
func (w *Actor) LinkMoving(ctx actor.Context, peer *actor.PID, sending bool) {
	if !w.linkedTo(peer) {
		return
	}
	w.unanswered = 0
	if !sending {
		return
	}
	for _, t := range w.byID.Values() {
		t.beats = 0
	}
	if w.windingUp {
		// Keep waiting while results are being sent. If the worker left now, its finished jobs would be run again.
		w.giveUp.Set(w.Runtime, leaveMargin, ctx.Self(), leaveAnyway{})
	}
}
