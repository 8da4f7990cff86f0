package report

import (
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// sayLeftovers is no warning that can be turned off, since the work of a process that was ended may be lost.
func sayLeftovers(console *terminal.Console, leftovers *messages.Leftovers) {
	if leftovers.GetAttempts() == 0 {
		return
	}
	console.Say("ended what %s left running (%s), which may have cut work short; allow more time, as with --linger 1m, or have the command wait for it or kill it",
		terminal.Count(leftovers.Attempts, "command"), terminal.Text(strings.Join(leftovers.Programs, ", ")))
}
