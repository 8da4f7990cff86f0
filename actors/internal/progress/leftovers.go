package progress

import (
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// countLeftovers keeps the sum in the workflow's status, so that a summary need not read every job.
func (w *Workflow) countLeftovers(result *wire.Result) {
	if len(result.Leftovers) == 0 {
		return
	}
	before := w.status.Leftovers
	w.status.Leftovers = &messages.Leftovers{
		Attempts: before.GetAttempts() + 1,
		Programs: addPrograms(before.GetPrograms(), result.Leftovers),
	}
}

// addPrograms returns the known names followed by any new ones. It limits their number and length, since
// a worker may send anything.
func addPrograms(known, more []string) []string {
	all := slices.Clone(known)
	for _, name := range more {
		name = name[:min(len(name), messages.MaxName)]
		if len(all) < messages.MaxLeftovers && !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}
