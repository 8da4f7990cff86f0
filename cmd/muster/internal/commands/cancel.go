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
		Short: "Stop a workflow and its running jobs, or only some of its jobs",
		Long: `Stop a workflow and its running jobs. It returns once the cancellation is stored, and
'muster wait' returns once the jobs have stopped. A workflow that has ended stays as it was.

With --step or --index only those jobs are cancelled. The rest of the workflow goes on, but
for what needs them, and it ends as cancelled unless a job fails.`,
		Example: `  muster cancel last
  muster cancel 7 --reason "wrong input file"
  muster cancel 7 --step align --index 3,7-9`,
	}
	reason := command.Flags().String("reason", "", "the `TEXT` that status will give as the reason")
	selected := selectionFlags(command)
	onWorkflow(command, toSteer, func(ctx context.Context, c client, before *messages.WorkflowStatus) error {
		if *reason == "" {
			*reason = "cancelled by " + target.Submitter()
		}
		if jobs := selected(); jobs != nil {
			return cancelJobs(ctx, c, console, &messages.CancelJobsRequest{Workflow: byID(before), Jobs: jobs, Reason: *reason})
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

func cancelJobs(ctx context.Context, c client, console *terminal.Console, request *messages.CancelJobsRequest) error {
	response, err := messages.Call(ctx, c, request)
	if err != nil {
		return err
	}
	switch title := report.Title(response.Status); {
	case response.Cancelled > 0:
		console.Say("cancelled %s of %s", terminal.Count(response.Cancelled, "job"), title)
	case awaitsItems(ctx, c, request.Workflow, request.Jobs):
		console.Say("that step of %s has no items yet, and none of its jobs will run", title)
	default:
		console.Say("none of these jobs of %s is waiting or running (%s)", title, report.Counts(response.Status.Counts))
	}
	return nil
}
