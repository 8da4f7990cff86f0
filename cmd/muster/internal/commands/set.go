package commands

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/sizing"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

func setCommand(console *terminal.Console) *cobra.Command {
	var step string
	var flags submission.ChangeFlags
	command := &cobra.Command{
		Use:   "set WORKFLOW",
		Short: "Change a workflow's settings for the jobs that have not started",
		Long: `Change a workflow's settings for the jobs that have not started. Running jobs keep their
needs, timeout and variables. What is not given stays as it is. For jobs that have failed,
'muster retry' takes the same flags.`,
		Example: `  muster set last -j 20
  muster set 7 --step align --memory 16G --timeout 4h`,
	}
	flagtypes.Define(command.Flags(), "step", "", "change only the step `NAME` (default: every step)", flagtypes.Word, flagtypes.Into(&step))
	flags.Register(command.Flags())
	noWarningsFlag(command, console)
	onWorkflow(command, toSteer, func(ctx context.Context, c client, status *messages.WorkflowStatus) error {
		response, err := messages.Call(ctx, c, &messages.SetRequest{Workflow: byID(status), Step: step, Change: flags.Change()})
		if err != nil {
			return err
		}
		subject := report.Title(status)
		if step != "" {
			subject = fmt.Sprintf("step %q of %s", step, subject)
		}
		console.Say("changed %s for the jobs that have not started", subject)
		c.noteIfPaused(console, response.Status)
		console.Warn(response.Warnings...)
		c.warnOfLessRoom(ctx, console, status, step, flags.Change().GetMaxParallel())
		return nil
	})
	command.Args = cobra.MatchAll(command.Args, func(*cobra.Command, []string) error {
		if flags.Change() == nil {
			return errors.New("set needs something to change, such as -j, --memory, --timeout, --retries, --env or --weight")
		}
		return nil
	})
	return command
}

// warnOfLessRoom is for a private run, whose own -j has sized its worker.
func (c client) warnOfLessRoom(ctx context.Context, console *terminal.Console, status *messages.WorkflowStatus, step string, jobs int32) {
	if !c.Private || jobs == 0 {
		return
	}
	// The change is already stored, so a failure to get the warning does not fail the command.
	pool, _ := messages.Call(ctx, c, &messages.ListWorkersRequest{})
	workflow, _ := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: byID(status), WithSpec: true})
	leastCPUs := math.Inf(1)
	for _, s := range workflow.GetSpec().GetSteps() {
		if step == "" || s.Name == step {
			leastCPUs = min(leastCPUs, sizing.AskedCPUs(s.Needs))
		}
	}
	var room int64
	for _, worker := range pool.GetWorkers() {
		cores := float64(worker.Info.GetCapacity().GetMilliCpus()) / 1000
		room += int64(min(float64(worker.Info.Slots), cores/max(leastCPUs, math.SmallestNonzeroFloat32)))
	}
	if room > 0 && room < int64(jobs) {
		console.Warn(fmt.Sprintf("this run was started with room for %s at once; for more, interrupt it and repeat it with --resume and a higher -j",
			terminal.Count(room, "job")))
	}
}
