package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func cancelCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel WORKFLOW",
		Short: "Stop a workflow and its running jobs",
		Long: `Stop a workflow and its running jobs. It returns once the cancellation is stored, and
'muster wait' returns once the jobs have stopped. A workflow that has ended stays as it was.`,
		Example: `  muster cancel last
  muster cancel 7 --reason "wrong input file"`,
	}
	reason := command.Flags().String("reason", "", "the `TEXT` that status will give as the reason")
	onWorkflow(command, toSteer, func(ctx context.Context, c client, before *messages.WorkflowStatus) error {
		if *reason == "" {
			*reason = "cancelled by " + target.Submitter()
		}
		response, err := messages.Call(ctx, c, &messages.CancelRequest{Workflow: byID(before), Reason: *reason})
		if err != nil {
			return err
		}
		if after := response.Status; before.State.Final() || after.State != messages.State_STATE_CANCELLED {
			console.Say("%s had already ended: %s", report.Title(after), after.State.Word())
		} else {
			console.Say("cancelled %s", report.Title(after))
		}
		return nil
	})
	return command
}
