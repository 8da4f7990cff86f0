package testkit

import (
	"cmp"
	"slices"

	"github.com/muster/muster/messages"
)

// linger handles a command that has exited and left a process running.
func (e *execution) linger(exit Exit) {
	sim := e.executor.pool.sim
	e.leftover = exit.Leftover
	e.exitResult = e.commandResult(exit)
	if exit.Leftover.After > e.Linger() {
		e.cancelEnd = sim.after(e.Linger(), e.endLeftover)
		return
	}
	e.cancelEnd = sim.after(exit.Leftover.After, func() {
		e.leftover = nil
		e.log(false, []byte(exit.Leftover.Stdout))
		exit.Stdout += exit.Leftover.Stdout
		e.end(cmp.Or(e.stopped, e.commandResult(exit)))
	})
}

// endLeftover ends the process that was left running. The attempt keeps the command's own result.
func (e *execution) endLeftover() { e.end(cmp.Or(e.stopped, e.exitResult)) }

// checkLeftovers checks an attempt whose outcome is committed. A success must record any process that had to be ended.
func (c *promises) checkLeftovers(a *attemptFacts, attempt *messages.Attempt) {
	if attempt.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && !slices.Equal(attempt.Leftovers, a.leftovers) {
		c.broken("attempt %d of %v left %q running, and is recorded with %q", attempt.Number, a.job.key, a.leftovers, attempt.Leftovers)
	}
}
