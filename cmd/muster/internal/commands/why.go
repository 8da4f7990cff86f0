package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func whyCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "why WORKFLOW",
		Short:   "Say what each waiting step of a workflow waits for",
		Example: "  muster why last",
	}
	asJSON := jsonFlag(command)
	onWorkflow(command, toRead, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		why, err := messages.Call(ctx, c, &messages.WhyRequest{Workflow: byID(status)})
		if err != nil {
			return err
		}
		if *asJSON {
			return report.JSONLines(console.Stdout, report.Each(why.Waits), report.ShapeWait)
		}
		rows, err := report.Waits(console.Stdout, why.Waits)
		if rows == 0 {
			console.Say("nothing of %s is waiting (%s)", report.Title(status), report.Counts(status.Counts))
		}
		return err
	})
	return command
}
