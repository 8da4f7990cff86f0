package worker

import "github.com/muster/muster/messages/wire"

// resumer is the [Execution] of an actors.Parker.
type resumer interface{ Resumed(number uint64) }

func (w *Actor) noteWait(t *task, call *wire.Parking) {
	if execution, runs := t.execution.(resumer); runs && call.WantsRoom {
		execution.Resumed(call.Number)
	}
}
