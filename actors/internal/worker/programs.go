package worker

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/programs"
	"github.com/muster/muster/actors/internal/seam"
)

// programKeeper is a [Machine] that runs resident programs. The contract is written at actors.Executor.
type programKeeper interface {
	EndProgram(number uint64, ended func())
}

type programsDue struct{}

// residents is the state of a worker's resident programs.
type residents struct {
	programs     programs.Ledger
	programTimer seam.Timer
}

// findProcess reports whether a task for which there is room can start now. It can if it gets an idle program, or if no
// program holds what it needs.
func (w *Actor) findProcess(t *task) bool {
	t.program = w.programs.Take(t.Assignment)
	if t.program != nil {
		return true
	}
	if !w.programs.MakeRoom(w.Info, &w.used, t.Resources) {
		return false
	}
	if len(t.Program) > 0 {
		t.program = w.programs.Add(t.Assignment, w.slotNumbers.Take())
	}
	return true
}

// tendPrograms ends the programs that are due, and sets the timer for the next that will have been idle for too long.
func (w *Actor) tendPrograms(ctx actor.Context) {
	now := w.Clock.Now()
	if !w.takesJobs() {
		w.programs.EndIdle()
	}
	if next := w.programs.Expire(now, w.Info); !next.IsZero() && !w.programTimer.IsSet() {
		w.programTimer.Set(w.Runtime, next.Sub(now), ctx.Self(), programsDue{})
	}
	w.endDuePrograms(ctx)
}

func (w *Actor) endDuePrograms(ctx actor.Context) {
	for _, program := range w.programs.Due() {
		handle, self := w.handle, ctx.Self()
		ended := func() { handle.post(self, news{gone: program}) }
		if keeper, keeps := w.Machine.(programKeeper); keeps {
			keeper.EndProgram(program.Number, ended)
		} else {
			ended()
		}
	}
}

func (w *Actor) forgetProgram(program *programs.Program) {
	w.programs.Gone(program)
	w.slotNumbers.Release(program.SlotNumber)
}
