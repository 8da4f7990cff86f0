package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func drainCommand(console *terminal.Console) *cobra.Command {
	return drainer(console, false, &cobra.Command{
		Use:   "drain WORKER",
		Short: "Give a worker no new jobs, and let those that it runs finish",
		Long: `Give a worker no new jobs, and let those that it runs finish. It stays drained, also after
a restart, until 'muster undrain'. 'muster workers' shows it idle once its jobs are done.
The worker of a private run stays drained only for that run.`,
		Example: "  muster drain lab3",
	})
}

func undrainCommand(console *terminal.Console) *cobra.Command {
	return drainer(console, true, &cobra.Command{
		Use:     "undrain WORKER",
		Short:   "Let a drained worker take jobs again",
		Example: "  muster undrain lab3",
	})
}

func drainer(console *terminal.Console, undo bool, command *cobra.Command) *cobra.Command {
	command.Args = takes("the name of a worker, as 'muster workers' lists it")
	flags := asClient(command, toSteer, func(ctx context.Context, c client, args []string) error {
		request := &messages.DrainRequest{Worker: args[0], Undo: undo}
		_, err := messages.Call(ctx, c, request)
		if err == nil {
			console.Say("worker %q %s", args[0], report.DrainEffect(ctx, c, request))
		}
		return err
	})
	command.ValidArgsFunction = completeWorkers(flags, undo)
	return command
}
