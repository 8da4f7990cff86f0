package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/messages"
)

// unfitPoll is how often a private run looks for jobs that have turned out to need more than this machine has.
const unfitPoll = 100 * time.Millisecond

var errUnfit = errors.New("a job that must run needs more than this machine has")

// mayBeReused reports whether a step could succeed without running, and so on a machine that lacks what it needs.
func mayBeReused(step *messages.Step) bool { return len(step.Outputs) > 0 && !step.Rerun }

// mayDoWithLess reports whether a step could succeed on a machine that lacks the most that it asks for.
func mayDoWithLess(step *messages.Step) bool {
	hasLadder := func(c *messages.Candidate) bool { return len(c.Needs.GetMemoryLadder()) > 0 }
	return mayBeReused(step) || len(step.Needs.GetMemoryLadder()) > 0 || slices.ContainsFunc(step.Candidates, hasLadder)
}

// awaitUnfit gives the refusal of a workflow in which nothing runs, while a job waits for more than this machine has. It
// gives nil once the context has ended.
func (b *Batch) awaitUnfit(ctx context.Context, client messages.Client, id int64) error {
	ref := &messages.WorkflowRef{Id: id}
	ticker := time.NewTicker(unfitPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		// Errors are left for the watch to report.
		workflow, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: ref})
		if err != nil || workflow.Status.Counts.GetRunning() > 0 {
			continue
		}
		why, _ := messages.Call(ctx, client, &messages.WhyRequest{Workflow: ref})
		if slices.ContainsFunc(why.GetWaits(), (*messages.Wait).GetImpossible) && !b.mayGainWorkers() {
			return b.tooMuch(report.Impossible(why.Waits), b.Submission.Workflow.Steps)
		}
	}
}
