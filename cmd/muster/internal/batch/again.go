package batch

import (
	"context"
	"slices"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

// reusesInsteadOfResuming reports whether --resume should give way to a new run. Where every step has outputs, a new run
// repeats no job needlessly, and unlike a resumed one it notices what was edited. A workflow that is still running on a
// cluster holds its outputs, and a key allows no second workflow.
func (b *Batch) reusesInsteadOfResuming(earlier *messages.WorkflowStatus) bool {
	lacksOutputs := func(step *messages.Step) bool { return !workflowfile.HasOutputs(step) }
	isRunning := b.shared && earlier.EndedAt == nil
	return !isRunning && b.Submission.Key == "" && !slices.ContainsFunc(b.Submission.Workflow.Steps, lacksOutputs)
}

func (b *Batch) noteUncheckedFiles() {
	// A staged workflow is resumed only if its files are the same.
	if b.Submission.HasOutputs() && !b.Submission.Workflow.Stage {
		b.Console.Say("--resume does not look at the files of jobs that succeeded; to run what has changed, leave it out")
	}
}

// onlyPipelinesAreUnfinished reports whether that workflow, and every one that has not ended, has outputs. Cancelling such
// a workflow loses none of what it has made.
func onlyPipelinesAreUnfinished(ctx context.Context, client messages.Client, unfinished *messages.WorkflowStatus) (bool, error) {
	ids := []int64{unfinished.Id}
	for live, err := range pages.Workflows(ctx, client, true) {
		if err != nil {
			return false, err
		}
		ids = append(ids, live.Id)
	}
	for _, id := range slices.Compact(ids) {
		stored, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}, WithSpec: true})
		if err != nil || !slices.ContainsFunc(stored.Spec.Steps, workflowfile.HasOutputs) {
			return false, err
		}
	}
	return true, nil
}

// makeWay ends what earlier runs left unfinished in the directory, before a worker is there to start any of it.
func (b *Batch) makeWay(ctx context.Context, config cluster.Config, earlier *resume.Earlier) error {
	if err := b.cancelOutdatedIn(ctx, config, earlier); err != nil {
		return err
	}
	switch {
	case b.ownsState:
		return b.prepareProject(ctx, config, earlier)
	case b.supersedes:
		b.Console.Say("this run takes the place of the unfinished one in %s", config.Dir)
		return cancelUnfinished(ctx, config, "a new run took its place")
	}
	return nil
}
