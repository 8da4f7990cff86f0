package batch

import (
	"context"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/messages"
)

// This file lets a private staged run reuse the jobs of those before it. Their records and files lie in the project's data
// directory, which any other run starts by emptying.

// latestStaged gives the latest workflow in a directory, if that can be read and was staged.
func latestStaged(ctx context.Context, dir string) *messages.WorkflowStatus {
	archive, err := cluster.Inspect(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = archive.Close() }()
	latest, _ := resume.Latest(ctx, archive)
	if latest == nil {
		return nil
	}
	stored, err := messages.Call(ctx, archive, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: latest.Id}, WithSpec: true})
	if err != nil || !stored.Spec.GetStage() {
		return nil
	}
	return latest
}

// startOver ends what the run before has left in the project's data directory, and keeps only what can be reused.
func (b *Batch) startOver(ctx context.Context, config cluster.Config) error {
	if !b.Submission.Workflow.Stage {
		return b.discard(ctx, config.Dir)
	}
	latest := latestStaged(ctx, config.Dir)
	if latest == nil {
		return b.discard(ctx, config.Dir)
	}
	b.forgetsEarlier = true
	if latest.EndedAt != nil {
		return nil
	}
	b.sayCancelled(latest)
	return cancelUnfinished(ctx, config, "a new run took its place")
}

// forgetAll frees the keys of the earlier workflows, and lets their files go once the store needs the room.
func forgetAll(ctx context.Context, client messages.Client) error {
	for status, err := range pages.Workflows(ctx, client, false) {
		if err == nil {
			_, err = messages.Call(ctx, client, &messages.ForgetRequest{Id: status.Id})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
