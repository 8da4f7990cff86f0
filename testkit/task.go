package testkit

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// watchdog is how long, in real time, user code may be blocked on something that the simulation does not know.
	watchdog = 2 * time.Second
	// firstLook is how soon, in real time, code that has not come back is looked at.
	firstLook = 100 * time.Microsecond
)

// task is user code that runs as a coroutine: on a goroutine of its own, but only while the
// simulation waits for it.
type task struct {
	sim  *Sim
	node *node
	name string
	// The simulation sends on turn to let it run, and the task on yielded when it parks or ends.
	turn, yielded chan struct{}
	goroutine     []byte
	// waitsFor and until say what it is parked on.
	waitsFor string
	until    func() bool
	// ctx is the context that it may block on for real, and onContext says that it has.
	ctx       *taskContext
	onContext bool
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
	t := &task{sim: s, node: n, name: name, ctx: ctx, then: then, turn: make(chan struct{}), yielded: make(chan struct{}, 1)}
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
			t.ended = true
			t.yielded <- struct{}{}
		}()
		if <-t.turn; !t.killed {
			body()
		}
	}()
	<-started
	return t
}

// park is called by the task itself.
func (t *task) park(what string, until func() bool) {
	if t.killed {
		// A deferred call of a task that is being ended.
		runtime.Goexit()
	}
	for !until() {
		t.waitsFor, t.until = what, until
		t.yielded <- struct{}{}
		if <-t.turn; t.killed {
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
	if ts.runnable = slices.Delete(ts.runnable, index, index+1); t.node.dead || t.node.paused {
		t.node.do(func() { ts.runnable = append(ts.runnable, t) })
		return
	}
	s.trace.mixText(t.name)
	if ts.current = t; t.ctx != nil {
		t.ctx.deliver()
	}
	if !t.onContext {
		t.turn <- struct{}{}
	}
	t.onContext = false
	stack := t.awaitYield()
	switch ts.current = nil; {
	case stack != nil && t.onContext:
		t.waitsFor = "its context to be cancelled, at:\n" + string(stack)
	case stack != nil:
		delete(ts.all, t)
		s.Fatalf("%s has blocked on something outside the simulation, where time does not pass. "+
			"Wait with cluster.Sleep, Muster's own calls or ctx.Done():\n%s", t.name, stack)
	case t.ended:
		delete(ts.all, t)
		t.then()
	default:
		ts.parked = append(ts.parked, t)
	}
}

// awaitYield gives nil when the task has parked or ended, and its stack if it has blocked instead.
// Only the runtime knows whether a goroutine that took ctx.Done() has gone on to block on it.
func (t *task) awaitYield() []byte {
	var blocked time.Duration
	for pause := firstLook; ; pause = min(2*pause, watchdog/8) {
		if t.ctx == nil || !t.ctx.watched.Load() {
			pause = max(pause, 5*time.Millisecond)
		}
		select {
		case <-t.yielded:
			return nil
		case <-time.After(pause):
		}
		state, stack := t.look()
		if len(t.yielded) > 0 || bytes.HasPrefix(state, []byte("run")) {
			blocked = 0
			continue
		}
		onChannel := bytes.HasPrefix(state, []byte("chan receive")) || bytes.HasPrefix(state, []byte("select"))
		if t.onContext = onChannel && t.ctx != nil && t.ctx.watched.Load() && t.ctx.Context.Err() == nil; t.onContext {
			return stack
		}
		if blocked += pause; blocked >= watchdog {
			return stack
		}
	}
}

func (t *task) look() (state, stack []byte) {
	for size := 64 << 10; ; size *= 4 {
		all := make([]byte, size)
		if n := runtime.Stack(all, true); n < size {
			for stack := range bytes.SplitSeq(all[:n], []byte("\n\n")) {
				if state, found := bytes.CutPrefix(stack, t.goroutine); found {
					return state[1:], stack
				}
			}
			return []byte("running"), nil
		}
	}
}

// killAll ends the goroutines of a run that is over, one at a time.
func (ts *tasks) killAll() {
	for t := range ts.all {
		if t.killed, ts.current = true, t; t.ctx != nil {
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

// taskContext is cancelled only in its task's turn, since a task that is blocked on it runs at once.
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
