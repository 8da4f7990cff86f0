// Package commands is Muster's command line. Each command is a function in a file of its own, and a line
// in [newRoot]. The work behind a command is in the packages beside this one.
package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

func newRoot(console *terminal.Console) *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "Run batches and workflows on this machine, or on a pool of machines that may fail",
		Long: `Run batches and workflows on this machine, or on a pool of machines that may fail.

A job is one run of a command, for one item. A workflow is all the jobs of one command line or
one workflow file. Where a command takes a WORKFLOW, give its id, its name, or 'last'.`,
		Example: `  muster run gzip -k {} ::: *.log                   # on all cores of this machine
  muster run -f pipeline.yaml                       # runs what is missing or out of date
  muster run --dir state --resume -f pipeline.yaml  # goes on after a crash, also with no outputs
  muster node --listen lab1:7460                    # starts a cluster`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Left to cobra, this would also take -v, which users expect to mean verbose.
	root.Flags().Bool("version", false, "print the version")
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...func(*terminal.Console) *cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, newCommand := range commands {
			command := newCommand(console)
			command.GroupID, command.Flags().SortFlags = title, false
			root.AddCommand(command)
		}
	}
	group("Running work", runCommand, submitCommand, scheduleCommand, waitCommand, fetchCommand, pauseCommand, unpauseCommand, setCommand, cancelCommand, retryCommand, forgetCommand)
	group("Looking at work", statusCommand, jobsCommand, logsCommand, whyCommand, usageCommand, dashboardCommand, simulateCommand)
	group("Running a cluster", withBallast(nodeCommand), workerCommand, poolCommand, workersCommand, drainCommand, undrainCommand, serversCommand, backupCommand, tokensCommand)
	root.AddCommand(withBallast(benchCommand)(console), versionCommand(console), sshWorkerCommand(console), withBallast(bridgeCommand)(console))
	addCompletion(root)
	groupFlags(root)
	return root
}

// Execute runs the command line, reports any error, and gives the exit status.
func Execute(args []string) exit.Status {
	console := terminal.NewConsole(os.Stdout, os.Stderr)
	ctx, root := interrupt.Context(), newRoot(console)
	interrupt.BeforeForcedExit(ctx, console.Leave)
	root.SetArgs(args)
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }

	command, err := root.ExecuteContextC(ctx)
	// A bare exit.Status means that the failure has already been reported.
	if status, silent := err.(exit.Status); silent || err == nil {
		return status
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return exit.Interrupted
	}
	console.Say("%s", target.Redact(strings.TrimSpace(err.Error())))
	if !understood {
		console.Print("See '" + command.CommandPath() + " --help'.\n")
		return exit.Usage
	}
	return exit.Of(err)
}

// takes checks that a command has the arguments with these descriptions, and no more.
func takes(wanted ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < len(wanted) {
			return fmt.Errorf("%s needs %s", command.Name(), wanted[len(args)])
		}
		if len(args) > len(wanted) {
			return fmt.Errorf("%s does not expect the argument %q", command.Name(), args[len(wanted)])
		}
		return nil
	}
}

// noWarningsFlag is for the commands that give warnings.
func noWarningsFlag(command *cobra.Command, console *terminal.Console) {
	command.Flags().BoolVar(&console.NoWarnings, "no-warnings", false, "give no warnings; failures and lost output are still reported")
}
