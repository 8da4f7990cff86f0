// Package worker is the Worker actor, which runs on each machine the attempts that the leader assigns to it.
package worker

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	firstRedial = 20 * time.Millisecond
	// leaveMargin is how long a leaving worker waits for the leader, and for functions to return.
	leaveMargin = 3 * time.Second
)

// WorkerConfig is what a worker runs on.
type WorkerConfig struct {
	Info     *messages.WorkerInfo
	Link     seam.Link
	Executor seam.Executor
}

// Worker is a Worker actor as seen from outside.
type Worker struct {
	root        *actor.RootContext
	pid         *actor.PID
	ready, done chan struct{}
	err         error
	// These record the calls of Leave and Stop, because the message that each sends can be lost if the actor panics.
	leaving, stopping atomic.Bool

	mu    sync.Mutex
	inbox []news
}

// news is one report from the executor, with the time at which it was made.
type news struct {
	attempt uint64
	message proto.Message
	at      time.Time
}

// Spawn starts a Worker, which dials until it reaches a leader.
func Spawn(rt seam.Runtime, config WorkerConfig) *Worker {
	handle := &Worker{root: rt.System.Root, ready: make(chan struct{}), done: make(chan struct{})}
	w := &worker{
		Runtime: rt, WorkerConfig: config, handle: handle, born: rt.Clock.Now(),
		interval: frames.DefaultHeartbeatInterval, timeout: frames.DefaultHeartbeatTimeout, tasks: newTasks(),
	}
	// A restart keeps the state: only this Worker knows of the jobs that run, and they should run on.
	handle.pid = seam.SpawnRoot(rt, "worker-"+config.Info.GetName(), func() actor.Actor { return w })
	return handle
}

// Ready closes when a leader has first welcomed the worker.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Done closes when the worker has ended.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Err says, once Done is closed, why the worker was turned away, if it was.
func (w *Worker) Err() error { return w.err }

// Leave stops the worker's jobs, hands them back at no charge to them, and ends the worker. It waits
// only a few seconds for a leader.
func (w *Worker) Leave() {
	w.leaving.Store(true)
	w.root.Send(w.pid, leave{})
}

// Stop ends the worker now. Its jobs are told to stop, and not waited for.
func (w *Worker) Stop() {
	w.stopping.Store(true)
	w.root.Stop(w.pid)
}

type (
	leave       struct{}
	leaveAnyway struct{}
	redial      struct{}
	beat        struct{}
	readInbox   struct{}
)

// worker is the Worker. This file handles its link and its heartbeats, tasks.go its attempts, and
// timeouts.go their timeouts.
type worker struct {
	seam.Runtime
	WorkerConfig
	handle *Worker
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
}

func (w *worker) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		w.start(ctx)
	case *actor.Stopped:
		w.stop(ctx)
	case redial:
		w.Link.Dial(ctx.Self())
	case *seam.LinkUp:
		w.hangUp(ctx)
		w.peer, w.unanswered = message.Peer, 0
		w.sayHello(ctx)
	case *seam.LinkDown:
		w.linkDown(ctx, message)
	case *seam.Received:
		w.receiveFrame(ctx, message)
	case *seam.LinkMoving:
		w.noteMovement(ctx, message)
	case beat:
		w.beat(ctx)
	case readInbox:
		w.readInbox(ctx)
	case aheadDue:
		w.aheadTimer.Cancel()
		w.readInbox(ctx)
	case reportDue:
		w.reportTimer.Cancel()
		w.report(ctx)
	case timedOut:
		w.timeOut(message.attempt)
	case leave:
		w.leave(ctx)
	case leaveAnyway:
		ctx.Stop(ctx.Self())
	}
}

// start also runs after a panic, in which any one message may have been lost. So it sets every timer again and starts a
// new session.
func (w *worker) start(ctx actor.Context) {
	if w.handle.stopping.Load() {
		ctx.Stop(ctx.Self())
		return
	}
	w.hangUp(ctx)
	w.dialTimer.Cancel()
	w.reportTimer.Cancel()
	w.aheadTimer.Cancel()
	w.Link.Dial(ctx.Self())
	w.planBeat(ctx)
	w.readInbox(ctx)
	for _, t := range w.all() {
		w.watchTimeout(ctx, t)
	}
	w.leaving = false
	if w.handle.leaving.Load() {
		w.leave(ctx)
	}
}

func (w *worker) stop(ctx actor.Context) {
	w.hangUp(ctx)
	for _, t := range []*seam.Timer{&w.beatTimer, &w.dialTimer, &w.giveUp, &w.reportTimer, &w.aheadTimer} {
		t.Cancel()
	}
	for _, t := range w.all() {
		t.timeout.Cancel()
		t.stop(messages.Outcome_OUTCOME_LOST, "the worker stopped")
	}
	close(w.handle.done)
}

func (w *worker) hangUp(ctx actor.Context) {
	if w.peer != nil {
		ctx.Stop(w.peer)
	}
	w.peer, w.welcomed = nil, false
}

func (w *worker) linkDown(ctx actor.Context, down *seam.LinkDown) {
	current := down.Peer == nil && w.peer == nil || down.Peer != nil && w.peer != nil && w.peer.Equal(down.Peer)
	switch {
	case !current:
	case messages.CodeOf(down.Err) == messages.Refusal_CODE_DENIED:
		w.quit(ctx, down.Err)
	default:
		w.reconnect(ctx, down.Err)
	}
}

func (w *worker) reconnect(ctx actor.Context, cause error) {
	w.hangUp(ctx)
	if w.leaving && len(w.byID) == 0 {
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

func (w *worker) quit(ctx actor.Context, cause error) {
	w.handle.err = cause
	w.handle.stopping.Store(true)
	ctx.Stop(ctx.Self())
}

func (w *worker) frame() *wire.WorkerFrame {
	return &wire.WorkerFrame{Epoch: w.epoch, Term: w.term, Session: w.session}
}

func (w *worker) sayHello(ctx actor.Context) {
	w.session, w.welcomed, w.saidGoodbye, w.seen, w.confirmed = w.session+1, false, false, 0, 0
	w.giveBackAhead()
	w.sendHeartbeat(ctx, false)
}

// sendHeartbeat sends a heartbeat. Until the leader has answered the hello, it sends the hello again instead.
func (w *worker) sendHeartbeat(ctx actor.Context, probed bool) {
	if w.peer == nil {
		return
	}
	now, frame := w.Clock.Now(), w.frame()
	w.noteAwake(now)
	heartbeat := &wire.Heartbeat{
		SentNanos: int64(now.Sub(w.born)), Free: w.used.Free(w.Info), Quality: w.Executor.Quality(),
		Accepting: !w.leaving && !w.full, Exhausted: w.full && !w.leaving, Held: w.held(now), Seen: w.seen, Probed: probed,
	}
	w.confirmed = w.seen
	if w.welcomed {
		frame.Body = &wire.WorkerFrame_Heartbeat{Heartbeat: heartbeat}
	} else {
		frame.Body = &wire.WorkerFrame_Hello{Hello: &wire.Hello{Info: w.Info, Heartbeat: heartbeat, Protocol: frames.Protocol}}
	}
	ctx.Send(w.peer, frame)
}

// beatPhases is the number of evenly spaced moments in a heartbeat interval at which workers send their heartbeats.
const beatPhases = 40

// planBeat schedules the next heartbeat, bringing it forward to one of the moments shared by all workers whose clocks
// are right. Waking up costs an idle leader more than handling a heartbeat, so it is cheaper to wake for many at once.
func (w *worker) planBeat(ctx actor.Context) {
	now := w.Clock.Now()
	w.noteAwake(now)
	w.beatTimer.Set(w.Runtime, w.interval-now.Sub(now.Truncate(w.interval/beatPhases)), ctx.Self(), beat{})
}

// beat sends the periodic heartbeat. It hangs up on a leader that has not answered for a third of the timeout, which
// leaves time to find the next leader. It counts beats instead of elapsed time, so that a pause of the worker itself is
// not mistaken for the leader's silence.
func (w *worker) beat(ctx actor.Context) {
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

func (w *worker) receiveFrame(ctx actor.Context, received *seam.Received) {
	frame, _ := received.Frame.(*wire.LeaderFrame)
	switch {
	case w.peer == nil || !w.peer.Equal(received.Peer):
		ctx.Stop(received.Peer)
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

func (w *worker) welcome(ctx actor.Context, welcome *wire.Welcome) {
	if w.welcomed {
		return
	}
	w.welcomed, w.backoff, w.lastCause = true, 0, ""
	w.timeout = welcome.GetHeartbeatTimeout().AsDuration()
	if interval := welcome.GetHeartbeatInterval().AsDuration(); interval > 0 && interval != w.interval {
		w.interval = interval
		w.planBeat(ctx)
	}
	w.Logger.Info("connected to the leader", "worker", w.Info.Name, "term", w.term)
	if !w.wasEver {
		w.wasEver = true
		close(w.handle.ready)
	}
	if w.leaving {
		w.sendHeartbeat(ctx, false)
	}
	w.startWaiting(ctx)
	w.resendAll(ctx)
}

func (w *worker) leave(ctx actor.Context) {
	if w.leaving {
		return
	}
	w.leaving = true
	w.sendHeartbeat(ctx, false)
	var longest time.Duration
	for _, t := range w.all() {
		if t.execution != nil && t.Function == "" {
			longest = max(longest, time.Duration(t.KillAfterNanos))
		}
		w.abort(t, messages.Outcome_OUTCOME_HANDED_BACK, "the worker is shutting down")
	}
	w.giveUp.Set(w.Runtime, longest+leaveMargin, ctx.Self(), leaveAnyway{})
	w.report(ctx)
	w.leaveIfDone(ctx)
}

// leaveIfDone lets a leaving worker go once it holds no tasks. It says goodbye, and the leader answers by closing the
// link.
func (w *worker) leaveIfDone(ctx actor.Context) {
	switch {
	case !w.leaving:
	case len(w.byID) > 0:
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

// noteMovement resets the timeouts that exist to detect a leader that has stopped, while a transfer is making progress.
func (w *worker) noteMovement(ctx actor.Context, moving *seam.LinkMoving) {
	if w.peer == nil || !w.peer.Equal(moving.Peer) {
		return
	}
	w.unanswered = 0
	if !moving.Sending {
		return
	}
	for _, t := range w.byID {
		t.beats = 0
	}
	if w.windingUp {
		// Keep waiting while results are being sent. If the worker left now, its finished jobs would be run again.
		w.giveUp.Set(w.Runtime, leaveMargin, ctx.Self(), leaveAnyway{})
	}
}
