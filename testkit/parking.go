package testkit

import (
	"context"

	"github.com/muster/muster/messages/wire"
)

// parkingState is the state of an execution as an [actors.Parker].
type parkingState struct {
	// parks and resumes count the calls, and resumed is the last of the resumes that the worker has answered.
	parks, resumes, resumed uint64
}

func (e *execution) Park() {
	e.enter("park")
	if e.ended {
		return
	}
	e.parks++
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

func (e *execution) Resumed(number uint64) { e.resumed = max(e.resumed, number) }
