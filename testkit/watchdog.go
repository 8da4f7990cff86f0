package testkit

import (
	"bytes"
	"runtime"
	"time"
)

const (
	// watchdog is how long, in real time, user code may be blocked on something that the simulation does not know.
	watchdog = 2 * time.Second
	// firstLook is how soon, in real time, the stack of a task that has not yielded is first examined.
	firstLook = 100 * time.Microsecond

	howToWait = "Wait only with cluster.Sleep, Muster's own calls or ctx.Done()"
)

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
		onChannel := bytes.HasPrefix(state, []byte("chan receive")) || bytes.HasPrefix(state, []byte("select"))
		t.onContext = onChannel && t.ctx != nil && t.ctx.watched.Load() && t.ctx.Err() == nil
		if t.onContext {
			return stack
		}
		blocked += pause
		if blocked >= watchdog {
			return stack
		}
	}
}

// isRunning reports whether a goroutine's state counts as running, which includes being held up briefly by the runtime
// itself.
func isRunning(state []byte) bool {
	return bytes.HasPrefix(state, []byte("run")) || bytes.HasPrefix(state, []byte("GC ")) || bytes.HasPrefix(state, []byte("preempted"))
}

// look returns the state and stack of the task's goroutine. The task counts as running while any goroutine that it
// started is running.
func (t *task) look() (state, stack []byte) {
	all := make([]byte, 64<<10)
	n := runtime.Stack(all, true)
	for ; n == len(all); n = runtime.Stack(all, true) {
		all = make([]byte, 4*n)
	}
	state = []byte("running")
	asParent := []byte(" in " + string(bytes.TrimSpace(t.goroutine)) + "\n")
	for each := range bytes.SplitSeq(all[:n], []byte("\n\n")) {
		switch id, rest, _ := bytes.Cut(each, []byte("[")); {
		case bytes.Equal(id, t.goroutine):
			state, stack = rest, each
		case isRunning(rest) && bytes.Contains(rest, asParent):
			return rest, nil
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
