package testkit

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks what the leader says, and what really runs, against what has been committed.

// sent checks a frame as the leader sends it.
func (c *promises) sent(to *Worker, frame *wire.LeaderFrame) {
	if frame.GetRejection() != nil {
		to.fault("is turned away")
	}
	if c.pool.skipJobChecks {
		return
	}
	actions := frame.GetActions()
	for _, assignment := range actions.GetAssignments() {
		for id := range assignment.Attempts() {
			if c.attempts[id] == nil {
				c.broken("a job of step %q was sent to %s before its placement was committed", assignment.Step, to.Name())
			} else {
				c.checkNotRecalled(c.attempts[id])
			}
		}
	}
	for _, id := range actions.GetAcknowledged() {
		if a := c.attempts[id]; a != nil && a.outcome == messages.Outcome_OUTCOME_RUNNING && a.worker == to.Name() && frame.Term == c.pool.term {
			c.broken("the result of %v was acknowledged before it was committed", a.job.key)
		}
	}
}

// answered checks what a client is told.
func (c *promises) answered(response proto.Message) {
	switch r := response.(type) {
	case *messages.SubmitResponse:
		if c.workflows[r.Id] == nil {
			c.broken("workflow %d was acknowledged before it was committed", r.Id)
		}
	case interface {
		GetStatus() *messages.WorkflowStatus
	}:
		if told := r.GetStatus(); c.workflows[told.Id] == nil || c.workflows[told.Id].status.Version < told.Version {
			c.broken("a client was told that workflow %d is %s before that was committed", told.Id, told.State.Word())
		}
	}
}

func (c *promises) started(e *execution) {
	w, a := e.executor.worker, c.attempts[e.Attempt]
	if in := c.instances[w.info.Instance]; !in.used.add(in.info, e.Resources, 1) {
		c.broken("%s runs more than it has room for", w.Name())
	}
	c.checkNotEarly(e)
	if a == nil {
		return
	}
	c.checkOnlyCheck(a, e)
	c.checkSettings(a, e)
	c.checkHasTime(a, e)
	c.checkLimits(a, e)
	c.checkDue(e.Workflow)
	c.checkBackoff(a, e)
	c.checkRung(a, e)
	c.checkPicks(a, e)
	a.job.running++
	if a.started {
		c.broken("attempt %d of %v started twice", e.Number, a.job.key)
	}
	if e.LeaseNanos > 0 {
		a.execution = e
	}
	a.started = true
	if e.LeaseNanos > 0 && a.job.running > 1 {
		c.broken("two attempts of %v, which is exclusive, run at once", a.job.key)
	}
}

func (c *promises) ended(e *execution, result *wire.Result) {
	in := c.instances[e.executor.worker.info.Instance]
	if e.waiting {
		c.countCores(e, 1)
	}
	in.used.add(in.info, e.Resources, -1)
	if a := c.attempts[e.Attempt]; a != nil {
		a.actual, a.job.running = result.GetOutcome(), a.job.running-1
		a.value = result.GetValue()
		a.end = endFactsOf(e, result)
		a.leftovers = result.GetLeftovers()
		c.noteFiles(a, result)
		c.noteMadeStaged(e, result)
		c.noteObstacle(a, result)
		c.checkStopped(e, result)
	}
}
