package commands

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func pauseCommand(console *terminal.Console) *cobra.Command {
	return withPause(console, true, &cobra.Command{
		Use:   "pause WORKFLOW",
		Short: "Start no more jobs of a workflow, and let the running ones finish",
		Long: `Start no more jobs of a workflow until 'muster unpause', and let the running ones finish.
Its state stays running, and its deadline goes on counting.`,
		Example: "  muster pause last",
	})
}

func unpauseCommand(console *terminal.Console) *cobra.Command {
	return withPause(console, false, &cobra.Command{
		Use:     "unpause WORKFLOW",
		Short:   "Let the jobs of a paused workflow start again",
		Example: "  muster unpause last",
	})
}

func withPause(console *terminal.Console, pause bool, command *cobra.Command) *cobra.Command {
	onWorkflow(command, toSteer, func(ctx context.Context, c client, before *messages.WorkflowStatus) error {
		response, err := messages.Call(ctx, c, &messages.PauseRequest{Workflow: byID(before), Undo: !pause})
		if err != nil {
			return err
		}
		switch after, title := response.Status, report.Title(before); {
		case after.State.Final():
			console.Say("%s had already ended: %s", title, after.State.Word())
		case pause:
			console.Say("paused %s (%s); to go on: %s", title, report.Counts(after.Counts), c.flags.Suggest("unpause", strconv.FormatInt(after.Id, 10)))
		case before.Paused:
			console.Say("unpaused %s", title)
		default:
			console.Say("%s was not paused", title)
		}
		return nil
	})
	return command
}
