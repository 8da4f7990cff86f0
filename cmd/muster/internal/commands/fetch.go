package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/fetch"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func fetchCommand(console *terminal.Console) *cobra.Command {
	step, folder := "", "."
	command := &cobra.Command{
		Use:   "fetch WORKFLOW",
		Short: "Write the outputs of a staged workflow into a folder",
		Long: `Write the outputs of a workflow that was submitted with --stage into a folder. It takes those
of the jobs that have succeeded so far, and downloads only what is not there already. A file
that Muster did not make is moved aside.`,
		Example: `  muster wait last && muster fetch last
  muster fetch 7 --step merge --to results`,
	}
	flagtypes.Define(command.Flags(), "step", "", "only the outputs of the step `NAME`", flagtypes.Word, flagtypes.Into(&step))
	flagtypes.Define(command.Flags(), "to", "", "write them into `DIR`, which is made if need be (default: the current one)", flagtypes.Word, flagtypes.Into(&folder))
	onWorkflow(command, toRead, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		session := c.Session
		if c.StoppedDir == "" {
			// A long download should outlast a change of leader.
			var err error
			if session, err = c.attach(ctx); err != nil {
				return err
			}
			defer session.Close()
		}
		delivery := fetch.New(session, folder)
		if err := delivery.Now(ctx, console, status.Id, step); ctx.Err() != nil {
			console.Say("to go on from here, repeat the command")
			return exit.Interrupted
		} else if err != nil {
			return err
		}
		switch {
		case status.EndedAt == nil:
			console.Say("%s has not ended (%s), so this is only what it has made so far", report.Title(status), report.Counts(status.Counts))
		case status.State != messages.State_STATE_SUCCEEDED:
			console.Say("%s did not succeed (%s), so this is only what some of its jobs made", report.Title(status), report.Counts(status.Counts))
		case delivery.IsEmpty() && step != "":
			console.Say("step %q has no outputs; only declared outputs are kept", step)
		case delivery.IsEmpty():
			console.Say("%s has no outputs; only declared outputs are kept", report.Title(status))
		}
		return nil
	})
	return command
}
