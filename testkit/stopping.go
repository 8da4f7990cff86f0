package testkit

import (
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks the promises about when an attempt must have stopped, and when it may be given up.

// checkLeaseWaited checks an exclusive attempt that is committed as lost. It goes by what the leader could know, not by
// whether the attempt happened to stop early, so a leader that guessed fails on every seed.
func (c *promises) checkLeaseWaited(a *attemptFacts) {
	e := a.execution
	if e == nil || e.ended && e.executor.worker.lastSent >= e.endedAt {
		return
	}
	if early := e.lease.Add(time.Duration(e.KillAfterNanos)).Sub(c.pool.sim.Now()); early > 0 {
		c.broken("%v is exclusive, and was given up %s before its lease and kill_after had passed", a.job.key, early)
	}
}

// checkStopped checks an attempt that ends by itself. If its workflow is cancelled, that is allowed only while the
// cancellation may still be on its way to the worker.
func (c *promises) checkStopped(e *execution, result *wire.Result) {
	p, cancelled := c.pool, c.workflows[e.Workflow].status.GetCancelledAt()
	if result == nil || e.stopped != nil || p.leader == nil || p.leader.node.paused || p.leader.gaveUp {
		return
	}
	patience := c.timeout() + 10*(p.latency+p.disk)
	since := p.sim.Elapsed() - patience
	if p.disturbed >= since || e.executor.worker.troubledSince(since) {
		return
	}
	c.checkPickStopped(e, since)
	if cancelled != nil && p.sim.Now().Sub(cancelled.AsTime()) > patience {
		c.broken("job %d of step %q was never told that workflow %d is cancelled", e.Index, e.Step, e.Workflow)
	}
}

// checkToldBeforeWriteOff checks an attempt whose outcome is committed. The leader gives up on one that does not stop, and
// the worker then ends it, so checkStopped alone would not show that the order to stop never came.
func (c *promises) checkToldBeforeWriteOff(a *attemptFacts, attempt *messages.Attempt) {
	p, cancelled := c.pool, c.workflows[a.job.key.workflow].status.GetCancelledAt()
	if cancelled == nil || attempt.Outcome != messages.Outcome_OUTCOME_CANCELLED {
		return
	}
	waited := p.sim.Now().Sub(cancelled.AsTime())
	since := max(0, p.sim.Elapsed()-waited-c.timeout())
	if waited <= 10*(p.latency+p.disk) || p.disturbed > since {
		return
	}
	for _, w := range c.workers[a.worker] {
		if e := w.executor.running[attempt.Id]; e != nil && e.stopped == nil && !w.troubledSince(since) {
			c.broken("%v is recorded as cancelled, but is running and was never told to stop", a.job.key)
		}
	}
}

// checkGivenUp is called when a worker sends a frame. If the worker was silent for long, its jobs must have been taken
// from it. Healing brings every worker back, so the check that all work finishes would not show this.
func (c *promises) checkGivenUp(w *Worker) {
	p := c.pool
	since := p.sim.Elapsed() - 2*c.timeout() - 10*(p.latency+p.disk) - p.network.Delay
	if w.lastSent >= since || p.disturbed >= since || p.leader == nil || p.leader.node.paused || p.leader.gaveUp || len(c.workers[w.Name()]) > 1 {
		return
	}
	kept := 0
	for _, a := range c.attempts {
		if a.worker == w.Name() && a.outcome == messages.Outcome_OUTCOME_RUNNING && a.placement.LeaseNanos == 0 && a.placement.Membership == nil {
			kept++
		}
	}
	if kept > 0 {
		c.broken("%s has been silent for %s, and still has %d jobs", w.Name(), p.sim.Elapsed()-w.lastSent, kept)
	}
}

func (c *promises) timeout() time.Duration {
	return max(c.pool.settings.GetHeartbeatTimeout().AsDuration(), 15*time.Second)
}

// checkTimedOut checks an attempt whose outcome is committed. Only commands are checked, because a function that is
// given up may still have succeeded by then.
func (c *promises) checkTimedOut(a *attemptFacts, attempt *messages.Attempt) {
	key := a.job.key
	isCommand := c.workflows[key.workflow].spec.Steps[key.step].Function == ""
	inTime := a.actual == messages.Outcome_OUTCOME_SUCCEEDED || a.actual == messages.Outcome_OUTCOME_FAILED
	if isCommand && inTime && attempt.Outcome == messages.Outcome_OUTCOME_TIMED_OUT {
		c.broken("attempt %d of %v finished in time, and is recorded as timed out", attempt.Number, key)
	}
}
