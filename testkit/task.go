package testkit

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
)

// task is user code that runs as a coroutine: on a goroutine of its own, but only while the
// simulation waits for it.
type task struct {
	sim  *Sim
	node *node
	name string
	// The simulation sends on turn to let the task run. The task sends on yielded when it stops: true if it has ended,
	// and false if it has only parked.
	turn      chan struct{}
	yielded   chan bool
	goroutine []byte
	// waitsFor and until say what it is parked on.
	waitsFor string
	until    func() bool
	// ctx is the context on which the task may really block, and onContext says that it has done so.
	ctx       *taskContext
	onContext bool
	// away is set while the simulation continues without the task, and blockedAt is its stack at the point where it
	// blocked.
	away      atomic.Bool
	blockedAt []byte
	// then runs on the simulation's goroutine when the task has returned.
	then          func()
	ended, killed bool
}

type tasks struct {
	current          *task
	runnable, parked []*task
	all              map[*task]struct{}
}

// Go runs f beside the test, as a client in another process would run. It takes its turns like an
// actor, and may wait in Muster's calls and in [Sim.Await].
func (s *Sim) Go(f func()) { s.startTask(s.home, "a function passed to Go", nil, f, func() {}) }

func (s *Sim) startTask(n *node, name string, ctx *taskContext, body, then func()) *task {
	t := &task{sim: s, node: n, name: name, ctx: ctx, then: then, turn: make(chan struct{}), yielded: make(chan bool, 1)}
	if s.tasks.all == nil {
		s.tasks.all = map[*task]struct{}{}
	}
	s.tasks.all[t], s.tasks.runnable = struct{}{}, append(s.tasks.runnable, t)
	started := make(chan struct{})
	go func() {
		header := make([]byte, 32)
		t.goroutine, _, _ = bytes.Cut(header[:runtime.Stack(header, false)], []byte("["))
		close(started)
		defer func() {
			if reason := recover(); reason != nil && reason != (stopRun{}) {
				s.Errorf("panic in %s: %v\n%s", name, reason, debug.Stack())
			}
			t.yielded <- true
		}()
		<-t.turn
		if !t.killed {
			body()
		}
	}()
	<-started
	return t
}

// park gives the turn back to the simulation until the condition holds. It is called by the task itself.
func (t *task) park(what string, until func() bool) {
	if t.killed {
		// This is a deferred call in a task that is being killed, so it must not wait.
		runtime.Goexit()
	}
	for !until() {
		t.waitsFor, t.until = what, until
		t.yielded <- false
		<-t.turn
		if t.killed {
			runtime.Goexit()
		}
	}
}

func (t *task) wake() {
	if t.waitsFor != "" && !t.ended {
		t.waitsFor = ""
		t.node.do(func() { t.sim.tasks.runnable = append(t.sim.tasks.runnable, t) })
	}
}

func (ts *tasks) poll() {
	if len(ts.parked) > 0 {
		ts.parked = slices.DeleteFunc(ts.parked, func(t *task) bool {
			if !t.node.dead && t.waitsFor != "" && t.until() {
				t.wake()
			}
			return t.waitsFor == "" || t.node.dead
		})
	}
}

func (s *Sim) resume(index int) {
	ts := &s.tasks
	t := ts.runnable[index]
	ts.runnable = slices.Delete(ts.runnable, index, index+1)
	if t.node.dead || t.node.paused {
		t.node.do(func() { ts.runnable = append(ts.runnable, t) })
		return
	}
	if t.onContext && len(t.yielded) > 0 {
		delete(ts.all, t)
		s.Fatalf("%s was woken by something outside the simulation, such as a real timer. %s. It had blocked at:\n%s", t.name, howToWait, t.blockedAt)
	}
	s.trace.mixText(t.name)
	t.away.Store(false)
	ts.current = t
	if t.ctx != nil {
		t.ctx.deliver()
	}
	if !t.onContext {
		t.turn <- struct{}{}
	}
	t.onContext = false
	stack := t.awaitYield()
	ts.current = nil
	switch {
	case stack != nil && t.onContext:
		t.leaveAlone(stack)
		ts.parked = append(ts.parked, t)
	case stack != nil:
		delete(ts.all, t)
		t.away.Store(true)
		s.Fatalf("%s has blocked on something outside the simulation, where time does not pass. %s:\n%s", t.name, howToWait, stack)
	case t.ended:
		delete(ts.all, t)
		t.then()
	default:
		ts.parked = append(ts.parked, t)
	}
}

// killAll ends the goroutines of a run that is over, one at a time.
func (ts *tasks) killAll() {
	for t := range ts.all {
		t.killed = true
		ts.current = t
		if t.ctx != nil {
			t.ctx.stop(context.Canceled)
			t.ctx.deliver()
		}
		if !t.onContext {
			t.turn <- struct{}{}
		}
		t.awaitYield()
	}
	ts.current = nil
}

func (ts *tasks) describe() string {
	var lines []string
	for t := range ts.all {
		if !t.node.dead && t.waitsFor != "" {
			lines = append(lines, fmt.Sprintf("\n  %s waits for %s", t.name, t.waitsFor))
		}
	}
	slices.Sort(lines)
	text := ""
	for _, line := range lines[:min(len(lines), 5)] {
		text += line
	}
	return text
}

// taskContext is a context that is cancelled only during its task's turn, because a task that is blocked on it starts
// running as soon as it is cancelled.
type taskContext struct {
	context.Context
	cancel  context.CancelCauseFunc
	cause   error
	watched atomic.Bool
}

func newTaskContext() *taskContext {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &taskContext{Context: ctx, cancel: cancel}
}

func (c *taskContext) Done() <-chan struct{} {
	c.watched.Store(true)
	return c.Context.Done()
}

func (c *taskContext) stop(cause error) {
	if c.cause == nil {
		c.cause = cause
	}
}

func (c *taskContext) deliver() {
	if c.cause != nil {
		c.cancel(c.cause)
	}
}
