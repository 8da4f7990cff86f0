package commands

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/messages"
)

// selectionFlags adds --step and --index. The function that it returns gives the jobs that they name, or nil for the whole
// workflow.
func selectionFlags(command *cobra.Command) func() *messages.JobSelection {
	jobs := &messages.JobSelection{}
	stepFlag(command, &jobs.Step)
	flagtypes.Define(command.Flags(), "index", "", "only the jobs in `LIST`, such as 3,7-9; it needs --step if there are several", flagtypes.Indexes,
		func(ranges []*messages.IndexRange) { jobs.Indexes = append(jobs.Indexes, ranges...) })
	return func() *messages.JobSelection {
		if jobs.Step == "" && len(jobs.Indexes) == 0 {
			return nil
		}
		return jobs
	}
}

// awaitsItems reports whether a request was about a step that has yet to get its jobs, and so counted none. It only chooses a
// message, so an error means no.
func awaitsItems(ctx context.Context, c client, workflow *messages.WorkflowRef, jobs *messages.JobSelection) bool {
	if jobs == nil {
		return false
	}
	response, _ := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: workflow, WithSteps: true})
	return slices.ContainsFunc(response.GetSteps(), func(step *messages.StepStatus) bool {
		return step.Name == jobs.Step && !step.State.Final() && step.Counts.Total() == 0
	})
}
