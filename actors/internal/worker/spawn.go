// Package worker is the Worker actor, which runs on each machine the attempts that the leader assigns to it.
//
// The worker gives back what was sent ahead once it has waited for a second, since a recall or a cancellation may never arrive.
//
// Progress is pulled. A function only sets a cell, and each heartbeat carries the cells that have changed, so no rate needs
// limiting and the last call is never the one that is dropped.
package worker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/lifetime"
	"github.com/muster/muster/actors/internal/programs"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Config is what a worker runs on. Dial is that of an actors.Link. Start and Machine are the two parts of an
// actors.Executor, where their contracts are written.
type Config struct {
	Info    *messages.WorkerInfo
	Dial    func(worker *actor.PID)
	Start   func(assignment *wire.Assignment, lease time.Time, report func(proto.Message)) Execution
	Machine Machine
	// IdleTimeout and TimeLimit are zero for a worker that does not end by itself.
	IdleTimeout time.Duration
	TimeLimit   lifetime.Limit
}

// Machine is what a worker asks of its executor apart from running attempts.
type Machine interface {
	Check(check *wire.Check, report func(*wire.Verdict))
	Quality() float64
	FreePort() int
}

// Execution is actors.Execution.
type Execution interface {
	Stop(outcome messages.Outcome, reason string)
	Renew(lease time.Time)
	Saved(sequence uint64)
	Deliver(mail *wire.Mail)
}

// Handle is the part of a Worker that other goroutines may use.
type Handle struct {
	root        *actor.RootContext
	pid         *actor.PID
	ready, done chan struct{}
	err         error
	// These record the calls of Finish, Leave and Stop, because the message that each sends can be lost if the actor panics.
	finishing, leaving, stopping atomic.Bool

	clock seam.Clock
	mu    sync.Mutex
	// inbox and spare take turns: the executor fills one while the actor reads the other.
	inbox, spare []news
}

// news is one report from the executor, with the time at which it was made.
type news struct {
	// task is nil for the verdict of a detector.
	task    *task
	message proto.Message
	at      time.Time
	// gone is set, with no task and no message, when a program has ended as it was told to.
	gone *programs.Program
}

func (h *Handle) post(worker *actor.PID, n news) {
	n.at = h.clock.Now()
	h.mu.Lock()
	h.inbox = append(h.inbox, n)
	first := len(h.inbox) == 1
	h.mu.Unlock()
	if first {
		h.root.Send(worker, readInbox{})
	}
}

// takeInbox empties the inbox. What it returns is valid until the next call.
func (h *Handle) takeInbox() []news {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.spare)
	h.inbox, h.spare = h.spare[:0], h.inbox
	return h.spare
}

// Spawn starts a Worker. The actor that wrap returns must pass it the link's messages.
func Spawn(rt seam.Runtime, config Config, wrap func(*Actor) actor.Actor) *Handle {
	handle := &Handle{root: rt.System.Root, clock: rt.Clock, ready: make(chan struct{}), done: make(chan struct{})}
	w := &Actor{
		Runtime: rt, Config: config, handle: handle, born: rt.Clock.Now(),
		interval: frames.DefaultHeartbeatInterval, timeout: frames.DefaultHeartbeatTimeout, tasks: tasks{checking: map[int64]bool{}},
	}
	// A restart keeps the state: only this Worker knows of the jobs that run, and they should run on.
	handle.pid = seam.SpawnRoot(rt, "worker-"+config.Info.GetName(), func() actor.Actor { return wrap(w) })
	return handle
}

// Ready closes when a leader has first welcomed the worker.
func (h *Handle) Ready() <-chan struct{} { return h.ready }

// Done closes when the worker has ended.
func (h *Handle) Done() <-chan struct{} { return h.done }

// Err says, once Done is closed, why the worker was turned away, or that it never reached a leader.
func (h *Handle) Err() error { return h.err }

// Finish has the worker start no more jobs, and leave once the results of those that run are committed.
func (h *Handle) Finish() {
	h.finishing.Store(true)
	h.root.Send(h.pid, finish{})
}

// Leave hands the jobs back and then ends the worker.
func (h *Handle) Leave() {
	h.leaving.Store(true)
	h.root.Send(h.pid, leave{})
}

// Stop ends the worker now.
func (h *Handle) Stop() {
	h.stopping.Store(true)
	h.root.Stop(h.pid)
}
