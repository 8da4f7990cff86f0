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
	console.Say("ended what %s left running (%s), so its work may be cut short; end the script with `wait`, or allow more time, as with --linger 1m",
		terminal.Count(leftovers.Attempts, "command"), terminal.Text(strings.Join(leftovers.Programs, ", ")))
}
