package commands

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func retryCommand(console *terminal.Console) *cobra.Command {
	needs := &messages.Needs{}
	command := &cobra.Command{
		Use:   "retry WORKFLOW",
		Short: "Run a workflow's failed and cancelled jobs again",
		Long: `Run a workflow's failed and cancelled jobs again, and revive the steps that were skipped
for them. Needs given here replace those of the steps that have such jobs or, if there are
none, of the steps that are ready. Jobs that wait out a retry delay or a snooze start now.`,
		Example: `  muster retry last && muster wait last
  muster retry 7 --memory 16G`,
	}
	submission.RegisterNeeds(command.Flags(), needs)
	noWarningsFlag(command, console)
	onWorkflow(command, toSteer, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		response, err := messages.Call(ctx, c, &messages.RetryRequest{Workflow: byID(status), Needs: needs})
		if err != nil {
			return err
		}
		switch title := report.Title(status); {
		case response.Revived > 0:
			console.Say("%s of %s will run again", terminal.Count(response.Revived, "job"), title)
		case proto.Size(needs) > 0 && !status.State.Final():
			console.Say("%s has no failed or cancelled jobs, so the new needs are for its steps that are ready", title)
		default:
			console.Say("%s has no failed or cancelled jobs (%s)", title, report.Counts(response.Status.GetCounts()))
		}
		// The retry is already stored, so a failure to get the warnings does not fail the command.
		why, _ := messages.Call(ctx, c, &messages.WhyRequest{Workflow: byID(status)})
		console.Warn(report.Impossible(why.GetWaits())...)
		return nil
	})
	return command
}
