package commands

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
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
  muster status --state failed --name 'align-*' --submitter ada
  muster status last --dir state
  muster status 7 --json | jq .counts.failed`,
		Args: func(command *cobra.Command, args []string) error {
			if flags := command.Flags(); len(args) == 1 && (flags.Changed("name") || flags.Changed("state") || flags.Changed("submitter")) {
				return errors.New("--name, --state and --submitter filter the list of workflows, so give them without a workflow")
			}
			return takes()(command, args[min(1, len(args)):])
		},
	}
	asJSON := jsonFlag(command)
	filters := filterFlags(command)
	flags := asClient(command, toRead, func(ctx context.Context, c client, args []string) error {
		if len(args) == 0 && *asJSON {
			return report.JSONLines(console.Stdout, cluster.List(ctx, c, filters), report.ShapeStatus)
		} else if len(args) == 0 {
			return listWorkflows(ctx, c, console, filters)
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

func listWorkflows(ctx context.Context, c client, console *terminal.Console, filters *messages.ListWorkflowsRequest) error {
	rows, err := report.Workflows(console.Stdout, cluster.List(ctx, c, filters))
	if err == nil && rows == 0 && proto.Size(filters) > 0 {
		console.Say("there are no such workflows")
	} else if err == nil && rows == 0 {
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
