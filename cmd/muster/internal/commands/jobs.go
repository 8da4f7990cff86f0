package commands

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/results"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func jobsCommand(console *terminal.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "jobs WORKFLOW",
		Short: "List a workflow's jobs: item, state, worker, time, CPU time, peak memory and exit code",
		Example: `  muster jobs last --failed
  muster jobs 7 --csv > results.csv
  muster jobs 7 --csv --with-stdout > sweep.csv
  muster jobs 7 --json | jq -r 'select(.state == "failed") | .params.file'`,
	}
	failed := command.Flags().Bool("failed", false, "only the jobs that failed")
	var step string
	stepFlag(command, &step)
	asCSV := command.Flags().Bool("csv", false, "print CSV, with a column for each parameter")
	withStdout := command.Flags().Bool("with-stdout", false, "with --csv, add what each job printed, and a column for each field of a JSON object")
	patience := output.BriefPatience
	outputWaitFlag(command, &patience, "15s")
	asJSON := jsonFlag(command)
	onWorkflow(command, toRead, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		request := &messages.ListJobsRequest{Workflow: byID(status), Step: step, WithResults: *withStdout}
		if *failed {
			request.States = []messages.State{messages.State_STATE_FAILED}
		}
		defer c.noteIfStopped(console, status)
		jobs := pages.Jobs(ctx, c, request)
		if *asJSON {
			return report.JSONLines(console.Stdout, jobs, report.ShapeJob)
		}
		workflow, err := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: byID(status), WithSpec: true})
		if err != nil {
			return err
		}
		if *withStdout {
			printer := &output.Printer{Client: c, Workflow: status.Id, Console: console, Patience: patience}
			return results.WriteCSV(ctx, printer, workflow.Spec, jobs)
		}
		if *asCSV {
			return report.JobsCSV(console.Stdout, workflow.Spec, jobs, console.StdoutIsTerminal)
		}
		rows, err := report.Jobs(console.Stdout, workflow.Spec, jobs)
		if err == nil && rows == 0 {
			console.Say("there are no such jobs (%s)", report.Counts(status.Counts))
		}
		return err
	})
	command.Args = cobra.MatchAll(command.Args, func(*cobra.Command, []string) error {
		if *asCSV && *asJSON {
			return errors.New("give --csv or --json, not both")
		}
		if *withStdout && !*asCSV {
			return errors.New("--with-stdout adds columns to the CSV; give --csv too")
		}
		return nil
	})
	return command
}

func stepFlag(command *cobra.Command, step *string) {
	flagtypes.Define(command.Flags(), "step", "", "only the jobs of the step `NAME`", flagtypes.Word, flagtypes.Into(step))
}
