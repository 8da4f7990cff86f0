package commands

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// poolKinds are the places where a pool can start workers.
var poolKinds = []func(*terminal.Console) *cobra.Command{
	poolSSHCommand,
	poolSlurmCommand,
}

func poolCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "pool",
		Short: "Start workers for a cluster on ssh hosts or in Slurm allocations",
		Example: `  muster pool ssh lab1 lab2
  muster pool slurm --max 20 --time 4h -- --partition=short --cpus-per-task=16`,
		Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	for _, newCommand := range poolKinds {
		kind := newCommand(console)
		kind.Flags().SortFlags = false
		command.AddCommand(kind)
	}
	return command
}
