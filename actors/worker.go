package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/lifetime"
	"github.com/muster/muster/actors/internal/worker"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// WorkerConfig is what a worker runs on.
type WorkerConfig struct {
	Info     *messages.WorkerInfo
	Link     Link
	Executor Executor
	// IdleTimeout, unless it is zero, has the worker leave once it has held no job for so long.
	IdleTimeout time.Duration
	// TimeLimit, unless it is zero, is the time within which the worker hands its jobs back and ends.
	TimeLimit time.Duration
}

// Worker is a Worker actor as seen from outside.
type Worker struct{ handle *worker.Handle }

// SpawnWorker starts a Worker, which dials until it reaches a leader.
func SpawnWorker(rt Runtime, config WorkerConfig) *Worker {
	start := func(assignment *wire.Assignment, lease time.Time, report func(proto.Message)) worker.Execution {
		return config.Executor.Start(assignment, lease, report)
	}
	inner := worker.Config{
		Info: config.Info, Dial: config.Link.Dial, Start: start, Machine: config.Executor,
		IdleTimeout: config.IdleTimeout, TimeLimit: lifetime.Limit(config.TimeLimit),
	}
	return &Worker{worker.Spawn(rt.inner(), inner, func(w *worker.Actor) actor.Actor { return linkedWorker{w} })}
}

// Ready closes when a leader has first welcomed the worker.
func (w *Worker) Ready() <-chan struct{} { return w.handle.Ready() }

// Done closes when the worker has ended.
func (w *Worker) Done() <-chan struct{} { return w.handle.Done() }

// Err says, once Done is closed, why the worker was turned away, or that its time ran out before it ever reached a leader.
func (w *Worker) Err() error { return w.handle.Err() }

// Finish has the worker start no more jobs, and leave once the results of those that run are committed. It waits for as
// long as that takes, unless [Worker.Leave] is called.
func (w *Worker) Finish() { w.handle.Finish() }

// Leave stops the worker's jobs, hands them back at no charge to them, and ends the worker. It waits
// only a few seconds for a leader.
func (w *Worker) Leave() { w.handle.Leave() }

// Stop ends the worker now. Its jobs are told to stop, and not waited for.
func (w *Worker) Stop() { w.handle.Stop() }

// linkedWorker passes the messages of a [Link] to the Worker, whose package cannot name their types.
type linkedWorker struct{ *worker.Actor }

func (w linkedWorker) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *LinkUp:
		w.LinkUp(ctx, message.Peer)
	case *Received:
		frame, _ := message.Frame.(*wire.LeaderFrame)
		w.Received(ctx, message.Peer, frame)
	case *LinkMoving:
		w.LinkMoving(ctx, message.Peer, message.Sending)
	case *LinkDown:
		w.LinkDown(ctx, message.Peer, message.Err)
	default:
		w.Actor.Receive(ctx)
	}
}
