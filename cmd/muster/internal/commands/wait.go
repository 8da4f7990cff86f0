package commands

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/stall"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

func waitCommand(console *terminal.Console) *cobra.Command {
	var timeout *durationpb.Duration
	command := &cobra.Command{
		Use:   "wait WORKFLOW",
		Short: "Show a workflow's progress until it ends, and exit with its status",
		Long: `Show a workflow's progress until it ends. The exit status is 0 if it succeeded, 1 if it
failed, 3 if it was cancelled and 124 if --timeout ran out. Ctrl-C stops the waiting,
not the workflow.`,
		Example: `  muster wait last && muster logs last
  muster wait 7 --timeout 2h`,
	}
	flagtypes.Define(command.Flags(), "timeout", "", "give up after `DURATION`; 0 only looks", flagtypes.Duration, flagtypes.Into(&timeout))
	onWorkflow(command, toRead, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		if status.EndedAt != nil {
			return conclude(ctx, c.Session, console, status)
		}
		limited := ctx
		if timeout != nil {
			var cancel context.CancelFunc
			limited, cancel = context.WithTimeout(ctx, timeout.AsDuration())
			defer cancel()
		}
		session, err := c.attach(limited)
		if err == nil {
			defer session.Close()
			status, err = awaitEnd(limited, session, console, c.flags, status)
		}
		switch {
		case err == nil:
			return conclude(ctx, session, console, status)
		case ctx.Err() != nil:
			console.Say("no longer waiting; %s goes on", report.Title(status))
			return exit.Interrupted
		case errors.Is(limited.Err(), context.DeadlineExceeded):
			return exit.TimedOut.Errorf("%s has not ended within %s (%s)",
				report.Title(status), units.FormatDuration(timeout.AsDuration()), report.Counts(status.Counts))
		}
		return err
	})
	return command
}

// awaitEnd gives the last status that it saw, even with an error.
func awaitEnd(ctx context.Context, c messages.Client, console *terminal.Console, where *target.Flags, status *messages.WorkflowStatus) (*messages.WorkflowStatus, error) {
	progress := terminal.StartProgress(console)
	defer progress.Stop()
	notice := stall.Start(ctx, c, console, where, status.Id)
	defer notice.Stop()
	err := cluster.Watch(ctx, c, &messages.WatchRequest{Workflow: byID(status)}, nil, func(change *messages.WatchResponse) error {
		status = change.Status
		progress.Update(status.Counts)
		notice.Update(status)
		return nil
	})
	return status, err
}

func conclude(ctx context.Context, c *target.Session, console *terminal.Console, status *messages.WorkflowStatus) error {
	report.Summary(ctx, c, console, status, status.Reused > 0)
	if c.StoppedDir == "" {
		report.SuggestPath(ctx, c, console, status)
	}
	return exit.ForState(status.State)
}
