package batch

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/project"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// inProject is a private run that keeps its state in the project's .muster.
func (b *Batch) inProject(ctx context.Context, logger hclog.Logger) error {
	root := b.Submission.Workflow.Project
	unlock, err := project.Lock(ctx, root, b.sayWaiting)
	if errors.Is(err, project.ErrNested) {
		return b.inDirectory(ctx, "", logger)
	} else if err != nil {
		return err
	}
	defer unlock()
	b.ownsState = true
	return b.inDirectory(ctx, project.StateDir(root), logger)
}

func (b *Batch) sayWaiting(holder int) {
	other := "another run"
	if holder != 0 {
		other += fmt.Sprintf(" (process %d)", holder)
	}
	b.Console.Say("waiting for %s in %s to end", other, b.Submission.Workflow.Project)
}

// prepareProject empties the project's data directory, unless this run resumes what is there.
func (b *Batch) prepareProject(ctx context.Context, config cluster.Config, earlier *resume.Earlier) error {
	if earlier == nil {
		if err := b.startOver(ctx, config); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return err
	}
	b.Where = target.OfProject(b.Submission.Workflow.Project)
	return nil
}

func (b *Batch) sayCancelled(latest *messages.WorkflowStatus) {
	b.Console.Say("cancelled what the last run of %q left unfinished (%s)", latest.Name, report.Counts(latest.Counts))
}

// discard removes the state of the run before, and with it any unfinished work. State that cannot be read is no obstacle,
// since nothing in it is needed.
func (b *Batch) discard(ctx context.Context, dir string) error {
	archive, err := cluster.Inspect(dir)
	if errors.Is(err, cluster.ErrLocked) {
		return err
	}
	if err == nil {
		if latest, _ := resume.Latest(ctx, archive); latest != nil && latest.EndedAt == nil {
			b.sayCancelled(latest)
		}
		_ = archive.Close()
	}
	if err := os.RemoveAll(dir); err != nil {
		return fmt.Errorf("cannot remove the state of the last run: %w", err)
	}
	return nil
}
