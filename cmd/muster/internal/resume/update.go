package resume

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// FindToUpdate is [Find] for a run that may differ in any way from the workflow that ref names. Unless a retry of that
// workflow comes to the same as an update, the result is Outdated.
//
// It changes given where that spells an earlier working directory in another way, which is then no change.
func FindToUpdate(ctx context.Context, client messages.Client, ref *messages.WorkflowRef, given *messages.Workflow) (*Earlier, error) {
	stored, err := lookUp(ctx, client, ref)
	if stored == nil {
		return nil, err
	}
	if stored.Spec.Stage {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID,
			"workflow %d was staged, so its outputs may not be here and it cannot be updated; leave out --resume and --update", stored.Status.Id)
	}
	respellDirectories(stored.Spec, given)
	asStored, err := cluster.AsStored(given)
	if err != nil {
		return nil, err
	}
	// The jobs of a workflow that was changed have run with differing settings, which only an update compares.
	if stored.SubmittedSpec == nil && unchanged(stored.Spec, asStored) && !startDiffers(stored, asStored) && retryWillDo(stored) {
		return resumable(stored, asStored), nil
	}
	return &Earlier{
		Status: stored.Status, Outdated: true, Unrelated: !shareACommand(stored.Spec, given), Remaining: given.Steps, Leased: leased(stored),
	}, nil
}

func respellDirectories(stored, given *messages.Workflow) {
	before := map[string]string{}
	for _, step := range stored.Steps {
		before[step.Name] = step.Cwd
	}
	for _, step := range given.Steps {
		if was, found := before[step.Name]; found && sameDirectory(was, step.Cwd) {
			step.Cwd = was
		}
	}
}

// unchanged reports whether two workflows have the same steps, items and settings.
func unchanged(stored, given *messages.Workflow) bool {
	sameSettings := func(was, now *messages.Step) bool { return proto.Equal(withoutSources(was), withoutSources(now)) }
	return difference(stored, given) == "" && proto.Equal(stored.CancelWhen, given.CancelWhen) && proto.Equal(stored.Keep, given.Keep) &&
		stored.Weight == given.Weight && slices.Equal(stored.After, given.After) && slices.EqualFunc(stored.Steps, given.Steps, sameSettings)
}

// withoutSources leaves out the lists of items, because equal lists that were uploaded twice have different ids.
func withoutSources(step *messages.Step) *messages.Step {
	step = proto.CloneOf(step)
	if step.Each != nil {
		step.Each.Sources = nil
	}
	return step
}

// retryWillDo reports whether a retry runs the same jobs as an update without changes would. That spares the jobs that are
// running. A retry never goes back to a job that has succeeded, though its files may have changed, or something above it
// may now get another try.
func retryWillDo(stored *messages.GetWorkflowResponse) bool {
	counts := stored.Status.Counts
	anyRevived := counts.GetFailed()+counts.GetCancelled()+counts.GetSkipped() > 0
	return !slices.ContainsFunc(stored.Spec.Steps, func(step *messages.Step) bool {
		return len(step.Outputs) > 0 || step.Rerun || anyRevived && len(step.AfterAny)+len(step.GatherAny) > 0
	})
}

func shareACommand(stored, given *messages.Workflow) bool {
	describe := func(step *messages.Step) string { return fmt.Sprintf("%q %q", step.Cwd, commands(step)) }
	known := map[string]bool{}
	for _, step := range stored.Steps {
		known[describe(step)] = true
	}
	return slices.ContainsFunc(given.Steps, func(step *messages.Step) bool { return known[describe(step)] })
}
