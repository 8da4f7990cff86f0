package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func forgetCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "forget WORKFLOW",
		Short: "Remove a workflow that has ended, with its results and logs",
		Long: `Remove a workflow that has ended, with its results and logs. This cannot be undone. It is
gone at once, and its key and name are free; its disk space comes back in the background.
A node does the same by itself to workflows that ended longer ago than its --keep.`,
		Example: `  muster forget 7
  muster cancel last; muster wait last; muster forget last`,
	}
	onWorkflow(command, toSteer, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		_, err := messages.Call(ctx, c, &messages.ForgetRequest{Id: status.Id})
		if err == nil {
			console.Say("forgot %s", report.Title(status))
		}
		return err
	})
	return command
}
