package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

func workersCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "workers",
		Short: "List the workers, with what each has in use",
		Example: `  muster workers
  muster workers --json | jq -r 'select(.state == "offline") | .name'`,
		Args: takes(),
	}
	asJSON := jsonFlag(command)
	asClient(command, toRead, func(ctx context.Context, c client, _ []string) error {
		if *asJSON {
			return report.JSONLines(console.Stdout, pages.Workers(ctx, c), report.ShapeWorker)
		}
		rows, err := report.Workers(console.Stdout, pages.Workers(ctx, c))
		if err == nil && c.StoppedDir != "" {
			console.Say("no node is running in %s, so no worker is online", c.StoppedDir)
		} else if err == nil && rows == 0 {
			console.Say("there are no workers; start one with: muster worker --join worker.token")
		}
		return err
	})
	return command
}
