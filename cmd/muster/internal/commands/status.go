package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func statusCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "status [WORKFLOW]",
		Short: "List the workflows, or show one with its steps and failures",
		Example: `  muster status
  muster status last --dir state
  muster status 7 --json | jq .counts.failed`,
		Args: func(command *cobra.Command, args []string) error {
			return takes()(command, args[min(1, len(args)):])
		},
	}
	asJSON := jsonFlag(command)
	flags := asClient(command, toRead, func(ctx context.Context, c client, args []string) error {
		if len(args) == 0 && *asJSON {
			return report.JSONLines(console.Stdout, pages.Workflows(ctx, c, false), report.ShapeStatus)
		} else if len(args) == 0 {
			return listWorkflows(ctx, c, console)
		}
		workflow, err := c.workflow(ctx, args[0], &messages.GetWorkflowRequest{WithSteps: true})
		if err != nil {
			return err
		}
		defer c.noteIfStopped(console, workflow.Status)
		if *asJSON {
			return report.JSONLines(console.Stdout, report.Each([]*messages.GetWorkflowResponse{workflow}), report.ShapeWorkflow)
		}
		return report.Workflow(ctx, c, console.Stdout, workflow)
	})
	flags.AboutWorkflows = true
	command.ValidArgsFunction = completeWorkflows(flags)
	return command
}

func listWorkflows(ctx context.Context, c client, console *terminal.Console) error {
	rows, err := report.Workflows(console.Stdout, pages.Workflows(ctx, c, false))
	if err == nil && rows == 0 {
		console.Say("there are no workflows")
	}
	if err != nil || c.StoppedDir == "" {
		return err
	}
	for live, err := range pages.Workflows(ctx, c, true) {
		if err == nil {
			c.noteIfStopped(console, live)
		}
		return err
	}
	return nil
}

func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON, one object a line")
}
