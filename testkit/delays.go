package testkit

import "time"

// This file checks the promise that no job starts before its workflow's start time. That every delayed workflow does start
// follows from the demand that all work ends.

// worthAwaiting is the longest that the end of a run waits for a start time. Simulating the heartbeats of a year would
// take longer than any test should.
const worthAwaiting = time.Hour

// earliestStart goes by what was submitted, and not by the start time that the leader worked out. It is zero for a workflow
// without a delay.
func (w *workflowFacts) earliestStart() (start time.Time) {
	if w.spec.GetStartIn() != nil {
		start = w.status.GetSubmittedAt().AsTime().Add(w.spec.StartIn.AsDuration())
	}
	if at := w.spec.GetStartAt(); at != nil && at.AsTime().After(start) {
		start = at.AsTime()
	}
	return start
}

// checkNotEarly checks an attempt that really starts. Only a workflow's first is judged, since the clock may be set back
// after that.
func (c *promises) checkNotEarly(e *execution) {
	w := c.workflows[e.Workflow]
	if w == nil || w.hasStarted {
		return
	}
	w.hasStarted = true
	if early := w.earliestStart().Sub(c.pool.sim.Now()); early > 0 {
		c.broken("a job of workflow %d started %v before its start time", e.Workflow, early)
	}
}

// startsMuchLater reports whether a workflow is right to be left waiting at the end of a run.
func (p *Pool) startsMuchLater(w *workflowFacts) bool {
	return !w.status.State.Final() && w.earliestStart().Sub(p.sim.Now()) > worthAwaiting
}
