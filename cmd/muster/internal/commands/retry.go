package commands

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

func retryCommand(console *terminal.Console) *cobra.Command {
	var settings submission.ChangeFlags
	command := &cobra.Command{
		Use:   "retry WORKFLOW",
		Short: "Run a workflow's failed and cancelled jobs again",
		Long: `Run a workflow's failed and cancelled jobs again, and revive the steps that were skipped
for them. Jobs that wait out a retry delay or a snooze start now. With --step or --index only
those jobs run again, and what was skipped for them.

Settings given here change the steps that have such jobs or, if there are none, the steps
that are ready, as 'muster set' does.`,
		Example: `  muster retry last && muster wait last
  muster retry 7 --memory 16G
  muster retry 7 --step align --index 3,7-9 --timeout 2h`,
	}
	selected := selectionFlags(command)
	settings.Register(command.Flags())
	noWarningsFlag(command, console)
	onWorkflow(command, toSteer, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		request := &messages.RetryJobsRequest{Workflow: byID(status), Jobs: selected(), Change: settings.Change()}
		response, err := messages.Call(ctx, c, feature.Retry(request))
		if err != nil {
			return err
		}
		console.Say("%s", describeRetry(ctx, c, status, request, response))
		// The retry is already stored, so a failure to get the warnings does not fail the command.
		why, _ := messages.Call(ctx, c, &messages.WhyRequest{Workflow: byID(status)})
		console.Warn(report.Impossible(why.GetWaits())...)
		return nil
	})
	return command
}

func describeRetry(ctx context.Context, c client, before *messages.WorkflowStatus, request *messages.RetryJobsRequest, response *messages.RetryResponse) string {
	title, after := report.Title(before), response.Status
	switch {
	case response.Revived > 0 && after.Paused:
		return fmt.Sprintf("%s of %s will run again once it is unpaused", terminal.Count(response.Revived, "job"), title)
	case response.Revived > 0:
		return fmt.Sprintf("%s of %s will run again", terminal.Count(response.Revived, "job"), title)
	case awaitsItems(ctx, c, request.Workflow, request.Jobs):
		return fmt.Sprintf("that step of %s will run once it has its items", title)
	case request.Jobs != nil && request.Change != nil:
		return fmt.Sprintf("none of these jobs of %s failed, was cancelled or was skipped, so nothing was changed; 'muster set' changes jobs that wait", title)
	case request.Jobs != nil:
		return fmt.Sprintf("none of these jobs of %s failed, was cancelled or was skipped (%s)", title, report.Counts(after.Counts))
	case request.Change != nil && !before.State.Final():
		return fmt.Sprintf("%s has no failed or cancelled jobs, so the new settings are for its steps that are ready", title)
	}
	return fmt.Sprintf("%s has no failed or cancelled jobs (%s)", title, report.Counts(after.Counts))
}
