package commands

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/bridge"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// bridgeCommand is what the Python package starts, also that of other releases.
func bridgeCommand(console *terminal.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "bridge",
		Short:   "Serve the Python package on standard input and output",
		Example: "  muster bridge",
		Hidden:  true,
		Args:    takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			interrupt.SurviveBrokenPipes()
			return bridge.Serve(command.Context(), os.Stdin, os.Stdout, console, privateLogger(console))
		},
	}
}
