package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func usageCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "usage WORKFLOW",
		Short: "Show the time, cores and memory that jobs used, and what to ask for next time",
		Long: `Show the time, cores and memory that each step's jobs used, beside what they asked for, and
the flags to give next time. A job counts by its last attempt, and reused jobs are left out.`,
		Example: "  muster usage last",
	}
	asJSON := jsonFlag(command)
	step := command.Flags().String("step", "", "only the jobs of the step `NAME`")
	onWorkflow(command, toRead, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		list := pages.Usage(ctx, c, byID(status), *step)
		if *asJSON {
			return report.JSONLines(console.Stdout, list, report.ShapeUsage)
		}
		steps, err := report.Usage(console.Stdout, list)
		if steps == 0 && err == nil {
			console.Say("there is nothing to measure: no job of %s has run to its end (%s)", report.Title(status), report.Counts(status.Counts))
		}
		return err
	})
	return command
}
