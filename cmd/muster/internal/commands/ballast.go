package commands

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// ballastBytes is a floor under the garbage collector's goal. A busy server keeps little and allocates
// fast, and would spend a fifth of its time collecting. Unlike a higher GOGC, a floor does not multiply
// a large heap. Nothing touches it, but as much garbage may gather, so other commands go without.
const ballastBytes = 64 << 20

// withBallast is for the commands that may handle tens of thousands of jobs a second.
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
