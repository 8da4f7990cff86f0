package testkit

import (
	"context"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// parkingState is the state of an execution as an [actors.Parker].
type parkingState struct {
	// parks and resumes count the calls, and resumed is the last of the resumes that the worker has answered.
	parks, resumes, resumed uint64
	// waiting says that the checker does not count its cores and its slot.
	waiting bool
}

func (e *execution) Park() {
	e.enter("park")
	if e.ended {
		return
	}
	e.parks++
	e.executor.pool.promises.beganWaiting(e)
	e.report(&wire.Parking{})
}

func (e *execution) Resume() error {
	e.enter("resume")
	if e.ended {
		return context.Canceled
	}
	e.resumes++
	number := e.resumes
	e.report(&wire.Parking{Number: number, WantsRoom: true})
	return e.executor.pool.sim.awaitIn(e.task.ctx, "room to go on", func() bool { return e.resumed >= number || e.ended })
}

func (e *execution) Resumed(number uint64) {
	e.resumed = max(e.resumed, number)
	if e.resumed == e.parks && !e.ended {
		e.executor.pool.promises.wentOn(e)
	}
}

// beganWaiting notes that a function needs no cores and no slot for now. Parking is not committed, so from here on the
// attempt is judged only by what it really uses.
func (c *promises) beganWaiting(e *execution) {
	if e.waiting || e.Membership != nil {
		return
	}
	e.waiting = true
	c.countCores(e, -1)
	if a := c.attempts[e.Attempt]; a != nil && a.outcome == messages.Outcome_OUTCOME_RUNNING {
		c.book(a, -1)
		a.hasWaited = true
	}
}

// wentOn checks a function whose last wait has returned.
func (c *promises) wentOn(e *execution) {
	if !e.waiting {
		return
	}
	e.waiting = false
	if !c.countCores(e, 1) {
		c.broken("%s let a function go on after a wait, and runs more than it has room for", e.executor.worker.Name())
	}
	if a := c.attempts[e.Attempt]; a != nil {
		c.checkRunningUnderLimits(a)
	}
}

// countCores adds an attempt's cores and slot to what its worker really uses, and reports whether that still fits.
func (c *promises) countCores(e *execution, sign int64) bool {
	in := c.instances[e.executor.worker.info.Instance]
	return in.used.add(in.info, &messages.Resources{MilliCpus: e.Resources.GetMilliCpus()}, sign)
}
