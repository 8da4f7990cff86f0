package testkit

import (
	"fmt"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file is the memory of simulated commands, and the promises about its limits.

// outgrows reports whether a command comes to use more memory than it may.
func (e *execution) outgrows(exit Exit) bool { return e.MemoryLimit > 0 && exit.Memory > e.MemoryLimit }

func (e *execution) outOfMemory() *wire.Result {
	return &wire.Result{
		Outcome: messages.Outcome_OUTCOME_OUT_OF_MEMORY, PeakMemory: e.MemoryLimit + 1,
		Error: fmt.Sprintf("out of memory: it used more than %d bytes", e.MemoryLimit),
	}
}
