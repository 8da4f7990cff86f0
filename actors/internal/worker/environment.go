package worker

import (
	"github.com/muster/muster/actors/internal/environment"
	"github.com/muster/muster/messages/wire"
)

// withEnvironment gives the assignment with which a task starts now. A command keeps its slot number until it has finished.
func (w *Actor) withEnvironment(t *task) *wire.Assignment {
	if t.Function != "" {
		return t.Assignment
	}
	if t.program != nil {
		a := environment.Complete(t.Assignment, t.program.SlotNumber, w.lookupEnv)
		a.ProgramNumber = t.program.Number
		return a
	}
	t.slotNumber = w.slotNumbers.Take()
	return environment.Complete(t.Assignment, t.slotNumber, w.lookupEnv)
}

// inheritor is a [Machine] whose commands inherit an environment. With any other Machine, the inherited environment
// is taken to be empty.
type inheritor interface {
	LookupEnv(name string) (value string, isSet bool)
}

func (w *Actor) lookupEnv(name string) (string, bool) {
	if executor, inherits := w.Machine.(inheritor); inherits {
		return executor.LookupEnv(name)
	}
	return "", false
}
