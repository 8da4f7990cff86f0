package testkit

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"
)

// task is user code that runs on a goroutine of its own, but only while it has the turn: a function, what was passed to
// [Sim.Go], or an actor that is handling a message.
type task struct {
	sim  *Sim
	node *node
	name string
	// number orders the tasks that wake at the same moment.
	number    int
	goroutine int64
	// subject is for the trace.
	subject int32
	// turn is how the simulation lets it run.
	turn chan struct{}
	// waitsFor and until say what it is parked on.
	waitsFor string
	until    func() bool
	// ctx is the context of a function or a detector, and nil for other tasks.
	ctx *taskContext
	// then runs on the simulation's goroutine when the task has returned.
	then          func()
	ended, killed bool
	// blocked says that it gave up its last turn by blocking on something of Go's own, and not by yielding.
	blocked bool
	// guest says that Go or the user started its goroutine. Nobody hears of its end, so it is a task only until it next blocks.
	guest bool
	watched
	courier
}

type tasks struct {
	current          *task
	runnable, parked []*task
	all              map[*task]struct{}
	// idle holds the couriers that have no message.
	idle []*task
}

// Go runs f beside the test, as a client in another process would run. It takes its turns like an
// actor, and may wait in Muster's calls and in [Sim.Await].
func (s *Sim) Go(f func()) {
	s.enter()
	s.startTask(s.home, "a function passed to Go", nil, f, func() {})
}

func (s *Sim) startTask(n *node, name string, ctx *taskContext, body, then func()) *task {
	t := s.newTask(n, name)
	t.ctx = ctx
	t.then = then
	t.launch(body)
	s.tasks.runnable = append(s.tasks.runnable, t)
	return t
}

func (s *Sim) newTask(n *node, name string) *task {
	t := &task{sim: s, node: n, name: name, number: s.nextNumber(), turn: make(chan struct{}, 1), then: func() {}}
	s.tasks.all[t] = struct{}{}
	return t
}

// launch starts the task's goroutine, which waits for its first turn.
func (t *task) launch(body func()) {
	t.yielded = make(chan bool, 1)
	started := make(chan struct{})
	go func() {
		t.goroutine = goid.Get()
		close(started)
		<-t.turn
		defer t.finish()
		if !t.killed {
			t.run(body)
		}
	}()
	<-started
	if b := t.sim.bubble; b != nil {
		b.register(t)
	}
}

func (t *task) run(body func()) {
	defer func() {
		if reason := recover(); reason != nil && reason != (stopRun{}) {
			t.sim.Errorf("panic in %s: %v\n%s", t.name, reason, debug.Stack())
		}
	}()
	body()
}

// finish tells the simulation that the task has ended. It is called by the task itself.
func (t *task) finish() {
	if b := t.sim.bubble; b != nil {
		b.finish(t)
	} else {
		t.yielded <- true
	}
}

// enterFor is enterWith for a call that is made with the context of t, which may be nil. If a goroutine that t started
// makes the call, it is paused and dies with t's process.
func (s *Sim) enterFor(t *task, subjects ...any) {
	t.checkTurn()
	s.enterWith(subjects...)
	if t == nil || s.bubble == nil {
		return
	}
	if caller := s.tasks.current; caller != nil && caller.guest {
		caller.node = t.node
		caller.park("its worker to run", func() bool { return !t.node.paused && !t.node.dead })
	}
}

// park gives the turn back to the simulation until the condition holds. It is called by the task itself.
func (t *task) park(what string, until func() bool) {
	if t.killed {
		// This is a deferred call in a task that is being killed, so it must not wait.
		t.exit()
	}
	for !until() {
		t.waitsFor, t.until = what, until
		t.yield()
	}
}

// yield gives the turn back, and returns with the next one. It is called by the task itself.
func (t *task) yield() {
	switch {
	case t.coroutine != nil:
		t.coroutine.yield(struct{}{})
	case t.sim.bubble != nil:
		t.blocked = false
		<-t.turn
	default:
		t.yielded <- false
		<-t.turn
	}
	if t.killed {
		t.exit()
	}
}

// exit unwinds a task of a run that is over.
func (t *task) exit() {
	if t.coroutine != nil {
		// A coroutine passes Goexit on to the goroutine that resumed it, which is the test's own.
		panic(stopRun{})
	}
	runtime.Goexit()
}

func (t *task) wake() {
	if t.waitsFor != "" && !t.ended {
		t.waitsFor = ""
		t.node.do(func() { t.sim.tasks.runnable = append(t.sim.tasks.runnable, t) })
	}
}

// interrupt cancels the task's context, at a step of its own.
func (t *task) interrupt(cause error) {
	t.ctx.stop(cause)
	if t.sim.bubble == nil || !t.blocked {
		t.wake()
		return
	}
	t.sim.after(0, func() {
		t.node.do(func() {
			t.sim.expectWakeups()
			t.ctx.deliver()
		})
	})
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
	t := s.tasks.runnable[index]
	s.tasks.runnable = slices.Delete(s.tasks.runnable, index, index+1)
	s.resumeOnNode(t)
}

// resumeOnNode gives a task a turn as its process would: now, when the process is resumed, or never.
func (s *Sim) resumeOnNode(t *task) {
	if t.node.dead || t.node.paused {
		t.node.do(func() { s.tasks.runnable = append(s.tasks.runnable, t) })
		return
	}
	s.trace.resumed(s.clock.elapsed, t)
	s.giveTurn(t)
}

// giveTurn lets a task run until it has ended, parked or blocked.
func (s *Sim) giveTurn(t *task) {
	s.runTurn(t)
	switch {
	case t.ended:
		delete(s.tasks.all, t)
		t.then()
	case t.waitsFor != "":
		s.tasks.parked = append(s.tasks.parked, t)
	case t.guest:
		delete(s.tasks.all, t)
	}
}

func (s *Sim) runTurn(t *task) {
	driver := s.holder.Swap(t.goroutine)
	s.tasks.current = t
	defer func() {
		s.tasks.current = nil
		s.holder.Store(driver)
	}()
	switch {
	case t.coroutine != nil:
		t.coroutine.resume(t)
	case s.bubble != nil:
		s.bubble.runTurn(t)
	default:
		t.runWatched()
	}
}

// killTasks ends the goroutines of a run that is over, one at a time.
func (s *Sim) killTasks() {
	for t := range s.tasks.all {
		t.killed = true
		if t.ctx != nil {
			t.ctx.stop(context.Canceled)
		}
		s.runTurn(t)
	}
}

func (ts *tasks) describe() string {
	const most = 5
	stacks := sync.OnceValue(goroutines)
	var lines []string
	for t := range ts.all {
		switch {
		case t.node.dead:
		case t.waitsFor != "":
			lines = append(lines, fmt.Sprintf("\n  %s waits for %s", t.title(), t.waitsFor))
		case t.blocked:
			lines = append(lines, fmt.Sprintf("\n  %s is blocked at:\n%s", t.title(), stackOf(stacks(), t.goroutine)))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines[:min(len(lines), most)], "")
}

func (t *task) title() string {
	if t.box != nil {
		return t.box.name()
	}
	return t.name
}

// taskContext is a context that is cancelled only when the simulation can wait for what follows, because a task that is
// blocked on it starts running as soon as it is cancelled.
type taskContext struct {
	context.Context
	cancel  context.CancelCauseFunc
	cause   error
	watched atomic.Bool
	// consulted says that the task can have learnt of the context's end.
	consulted atomic.Bool
}

func newTaskContext() *taskContext {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &taskContext{Context: ctx, cancel: cancel}
}

func (c *taskContext) Done() <-chan struct{} {
	c.watched.Store(true)
	c.consulted.Store(true)
	return c.Context.Done()
}

func (c *taskContext) Err() error {
	err := c.Context.Err()
	if err != nil {
		c.consulted.Store(true)
	}
	return err
}

func (c *taskContext) stop(cause error) {
	if c.cause == nil {
		c.cause = cause
	}
}

func (c *taskContext) deliver() {
	if c != nil && c.cause != nil {
		c.cancel(c.cause)
	}
}
