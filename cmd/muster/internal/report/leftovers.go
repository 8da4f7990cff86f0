package report

import (
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// sayLeftovers reports the processes that had to be ended. Unlike a warning it cannot be turned off, because their work
// may be lost.
func sayLeftovers(console *terminal.Console, leftovers *messages.Leftovers) {
	if leftovers.GetAttempts() == 0 {
		return
	}
	console.Say("ended what %s left running (%s), which may have cut work short; allow more time, as with --linger 1m, or have the command wait for it or kill it",
		terminal.Count(leftovers.Attempts, "command"), terminal.Text(strings.Join(leftovers.Programs, ", ")))
}
