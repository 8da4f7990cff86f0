package testkit

import (
	"bytes"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// This file runs tasks outside a bubble, where only their stacks can show that they have blocked.

const (
	// watchdog is how long, in real time, user code may be blocked on something that the simulation does not know.
	watchdog = 2 * time.Second
	// firstLook is how soon, in real time, the stack of a task that has not yielded is first examined.
	firstLook = 100 * time.Microsecond

	howToWait = "Use testkit.Check, under which it may, or wait only with cluster.Sleep, Muster's own calls or ctx.Done()"
)

// watched is the part of a task that the watchdog keeps.
type watched struct {
	// The task sends on yielded when it stops: true if it has ended, and false if it has only parked.
	yielded chan bool
	// onContext says that the task has really blocked on its context.
	onContext bool
	// away is set while the simulation continues without the task, and blockedAt is its stack at the point where it
	// blocked.
	away      atomic.Bool
	blockedAt []byte
}

// runWatched gives the task a turn, and fails the run if it blocks on anything but its context.
func (t *task) runWatched() {
	s := t.sim
	if t.onContext && len(t.yielded) > 0 && !t.killed {
		delete(s.tasks.all, t)
		s.Fatalf("%s was woken by something outside the simulation, such as a real timer. %s. It had blocked at:\n%s", t.name, howToWait, t.blockedAt)
	}
	t.away.Store(false)
	t.ctx.deliver()
	if !t.onContext {
		t.turn <- struct{}{}
	}
	t.onContext = false
	stack := t.awaitYield()
	switch {
	case stack == nil || t.killed:
	case t.onContext:
		t.leaveAlone(stack)
	default:
		delete(s.tasks.all, t)
		t.away.Store(true)
		s.Fatalf("%s has blocked on something outside the simulation, where time does not pass. %s:\n%s", t.name, howToWait, stack)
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
		case t.ended = <-t.yielded:
			return nil
		case <-time.After(pause):
		}
		state, stack := t.look()
		if len(t.yielded) > 0 || isRunning(state) {
			blocked = 0
			continue
		}
		if bytes.HasPrefix(state, []byte("sleep")) {
			t.sim.noteRealTime(t.name + " called time.Sleep")
		}
		onChannel := bytes.HasPrefix(state, []byte("chan receive")) || bytes.HasPrefix(state, []byte("select"))
		t.onContext = onChannel && t.ctx != nil && t.ctx.watched.Load() && t.ctx.Context.Err() == nil
		if t.onContext {
			return stack
		}
		blocked += pause
		if blocked >= watchdog {
			return stack
		}
	}
}

// look returns the state and stack of the task's goroutine. The task counts as running while any goroutine that it
// started is running.
func (t *task) look() (state, stack []byte) {
	state = []byte("running")
	asParent := fmt.Appendf(nil, " in goroutine %d\n", t.goroutine)
	for _, g := range goroutines() {
		if g.id == t.goroutine {
			state, stack = g.state, g.stack
		} else if isRunning(g.state) && bytes.Contains(g.stack, asParent) {
			return g.state, nil
		}
	}
	return state, stack
}

// leaveAlone lets the simulation go on without a task that is blocked. If the task wakes by itself after
// that, the run could not be replayed, and fails.
func (t *task) leaveAlone(stack []byte) {
	t.away.Store(true)
	t.waitsFor = "its context to be cancelled (a real timer or another channel does not count), at:\n" + string(stack)
	t.blockedAt, t.until = stack, func() bool { return len(t.yielded) > 0 }
}

// checkTurn ends a task that calls into the simulation out of its turn, before it can do harm.
func (t *task) checkTurn() {
	if t != nil && t.away.Load() {
		runtime.Goexit()
	}
}
