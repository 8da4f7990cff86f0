package testkit

import (
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// ShutdownWithin does what [cluster.Worker.Shutdown] does with a context that ends after patience: the worker starts no
// more jobs, and exits once the results of those that run are committed. It hands back what is left by then. Like the
// other faults, it returns at once.
func (w *Worker) ShutdownWithin(patience time.Duration) {
	w.pool.sim.enter()
	if w.node.dead || w.leaving {
		return
	}
	w.fault("is told to finish its jobs and shut down")
	w.leaving = true
	process := w.executor
	process.finishing = true
	w.actors.Finish()
	w.pool.sim.clock.after(patience, false, func() {
		if w.executor == process && !closed(w.actors.Done()) {
			w.Shutdown()
		}
	})
}

func (c *promises) checkNotFinishing(e *execution) {
	if e.executor.finishing {
		c.broken("%s started job %d of step %q while it was shutting down", e.executor.worker.Name(), e.Index, e.Step)
	}
}

// survivesHandBack reports whether what a function has returned is used though it was told to stop. The rule is that of
// a real worker: a success is kept if the function was only handed back, and cannot have noticed.
func (e *execution) survivesHandBack(result *wire.Result) bool {
	handedBack := e.stopped.GetOutcome() == messages.Outcome_OUTCOME_HANDED_BACK
	succeeded := result.GetOutcome() == messages.Outcome_OUTCOME_SUCCEEDED
	return handedBack && succeeded && e.Membership == nil && !e.task.ctx.consulted.Load()
}
