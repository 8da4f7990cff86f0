package testkit

import "time"

// This file ends the process of a worker that has an idle timeout or a time limit, and checks that it keeps to its limit.

// exitPoll is how soon a worker that has ended by itself is found to be gone.
const exitPoll = 500 * time.Millisecond

// life is what is known of one process of a worker that ends by itself.
type life struct {
	began, limit time.Duration
	// wasPaused says that it has been frozen, and so could not keep to its times.
	wasPaused bool
}

// Gone reports whether the worker's process has ended, by a fault, at its idle timeout or at its time limit.
func (w *Worker) Gone() bool {
	w.pool.sim.enter()
	return w.node.dead || closed(w.actors.Done())
}

// watchLife is called when a process of the worker has started.
func (w *Worker) watchLife() {
	m, sim, process := w.machine, w.pool.sim, w.node
	if m.IdleTimeout == 0 && m.TimeLimit == 0 {
		return
	}
	w.life = &life{began: sim.Elapsed(), limit: m.TimeLimit}
	var poll func()
	poll = func() {
		switch {
		case process.dead:
		case closed(w.actors.Done()):
			w.expire()
		default:
			sim.clock.after(exitPoll, false, poll)
		}
	}
	poll()
	if m.TimeLimit == 0 {
		return
	}
	sim.clock.after(m.TimeLimit, false, func() {
		if !process.dead {
			w.pool.promises.checkEndedInTime(w)
			w.expire()
		}
	})
}

// expire ends the process, as a batch system would, and has it replaced if its machine says so.
func (w *Worker) expire() {
	if !w.life.wasPaused && w.life.limit > 0 {
		w.pool.promises.checkNoCommandLeft(w)
	}
	w.Crash()
	process := w.node
	if w.machine.RestartAfter == 0 {
		return
	}
	w.pool.sim.clock.after(w.machine.RestartAfter, false, func() {
		if w.node == process {
			w.Start()
		}
	})
}

// liftLifetimes lets every worker come back for good, so that the work that is left can finish.
func (p *Pool) liftLifetimes() {
	for _, w := range p.workers {
		w.machine.IdleTimeout, w.machine.TimeLimit, w.machine.RestartAfter = 0, 0, exitPoll
	}
}

func (c *promises) checkEndedInTime(w *Worker) {
	if !w.life.wasPaused && !closed(w.actors.Done()) {
		c.broken("%s is still there at its time limit of %s", w.Name(), w.life.limit)
	}
}

// checkNoCommandLeft leaves out functions, which nothing can make return.
func (c *promises) checkNoCommandLeft(w *Worker) {
	left := 0
	for _, e := range w.executor.running {
		if e.Function == "" {
			left++
		}
	}
	if left > 0 && !w.leaving && w.actors.Err() == nil {
		c.broken("%s has ended by itself with %d commands still running", w.Name(), left)
	}
}

// checkHasTime checks an attempt that really starts. It goes by when that was placed, and only where nothing can have
// misled the leader about the time.
func (c *promises) checkHasTime(a *attemptFacts, e *execution) {
	w := e.executor.worker
	if w.life == nil || w.life.limit == 0 || a.placement.OnlyCheck || c.pool.disturbed > w.life.began || w.troubledSince(w.life.began+1) {
		return
	}
	estimate := time.Duration(e.EstimateNanos)
	if left := w.life.began + w.life.limit - a.placedAt; estimate > left {
		c.broken("%v has an estimate of %s, and was placed on %s when that had %s left", a.job.key, estimate, w.Name(), left)
	}
}
