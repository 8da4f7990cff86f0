package commands

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func logsCommand(console *terminal.Console) *cobra.Command {
	var selection output.Selection
	command := &cobra.Command{
		Use:   "logs WORKFLOW",
		Short: "Print what a workflow's jobs wrote",
		Long: `Print what a workflow's jobs wrote, byte for byte: their stdout to stdout and their stderr
to stderr. By default that is each job's last attempt, in the order of steps and items.
Each line of a gang starts with its member's rank, unless --index picks one member.`,
		Example: `  muster logs last
  muster logs 7 --failed --tag
  muster logs 7 --step align --index 12 --attempt 1
  muster logs 7 -f`,
	}
	flags := command.Flags()
	stepFlag(command, &selection.Step)
	flagtypes.Define(flags, "index", "", "only job `N` of a step, from 1", flagtypes.Whole[int64](1, messages.MaxJobs), flagtypes.Into(&selection.Index))
	flagtypes.Define(flags, "attempt", "", "attempt `N`, from 1, in place of the last", flagtypes.Whole[int32](1, math.MaxInt32), flagtypes.Into(&selection.Attempt))
	flags.BoolVar(&selection.Failed, "failed", false, "only the jobs that failed")
	follow := flags.BoolP("follow", "f", false, "go on printing as jobs write, until the workflow ends")
	tag := flags.Bool("tag", false, "start each line with its step, its item and a tab")
	patience := output.BriefPatience
	outputWaitFlag(command, &patience, "15s, or 3m with -f")

	onWorkflow(command, toRead, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		if *follow && !flags.Changed("output-wait") {
			patience = output.AttachedPatience
		}
		printer := &output.Printer{Client: c, Workflow: status.Id, Console: console, Patience: patience}
		if *tag {
			printer.Tags = output.StepAndItemTags
		}
		if err := printer.LearnSteps(ctx, *tag || selection.Index == 0); err != nil {
			return err
		}
		if *follow && status.EndedAt == nil {
			session, err := c.attach(ctx)
			if err != nil {
				return err
			}
			defer session.Close()
			printer.Client = session
			return cmp.Or(printer.Follow(ctx, selection, status.Version), printer.Err())
		}
		attempts, err := printer.PrintAll(ctx, selection)
		if err == nil && attempts == 0 {
			return explainNoOutput(ctx, c, console, status, selection)
		}
		return cmp.Or(err, printer.Err())
	})
	return command
}

func outputWaitFlag(command *cobra.Command, patience *time.Duration, byDefault string) {
	usage := "wait up to `DURATION` for output whose server is down (default " + byDefault + ")"
	flagtypes.Define(command.Flags(), "output-wait", "", usage, flagtypes.Duration, func(d *durationpb.Duration) { *patience = d.AsDuration() })
}

// explainNoOutput refuses an index or an attempt that does not exist. Jobs that have yet to run are no error.
func explainNoOutput(ctx context.Context, c client, console *terminal.Console, status *messages.WorkflowStatus, selection output.Selection) error {
	if selection.Index > 0 {
		if _, err := pages.Job(ctx, c, status.Id, selection.Step, selection.Index); err != nil {
			return err
		}
	}
	if selection.Attempt > 0 && !selection.Failed {
		return exit.Usage.Errorf("no such job of %s has had an attempt %d", report.Title(status), selection.Attempt)
	}
	if console.Interactive {
		console.Say("no such job has run (%s)", report.Counts(status.Counts))
	}
	return nil
}
