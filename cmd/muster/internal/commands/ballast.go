package commands

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// ballastBytes is the size of an unused allocation that puts a floor under the garbage collector's heap
// goal. A busy server keeps little and allocates fast, so it would otherwise collect all the time: on two
// cores `muster bench functions` and `submits` lose about a fifth of their rate without it. Unlike a higher
// GOGC, a floor does not multiply a large heap. The ballast is never touched, but it lets as much garbage
// gather, so other commands do without it.
const ballastBytes = 64 << 20

// withBallast gives a command the ballast. It is for the commands that may handle tens of thousands of jobs
// a second.
func withBallast(newCommand func(*terminal.Console) *cobra.Command) func(*terminal.Console) *cobra.Command {
	return func(console *terminal.Console) *cobra.Command {
		command := newCommand(console)
		run := command.RunE
		command.RunE = func(command *cobra.Command, args []string) error {
			ballast := make([]byte, ballastBytes)
			err := run(command, args)
			runtime.KeepAlive(ballast)
			return err
		}
		return command
	}
}
