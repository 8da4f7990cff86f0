package submission

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"os"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// setStage applies --stage. A staged workflow has a project even with no inputs or outputs, since its paths start there.
func (s *Submission) setStage(flag bool) (err error) {
	workflow := s.Workflow
	workflow.Stage = workflow.Stage || flag
	switch {
	case !workflow.Stage:
	case s.file != nil:
		workflow.Project = s.file.Folder
	default:
		if workflow.Project, err = os.Getwd(); err != nil {
			return fmt.Errorf("cannot tell the current directory, whose files go with the jobs: %w", err)
		}
	}
	return nil
}

// preview gives the jobs as a leader will see them.
func preview(workflow *messages.Workflow) (iter.Seq[*wire.Assignment], error) {
	planned, err := files.AsPlanned(workflow)
	if err != nil {
		return nil, err
	}
	return actors.Preview(planned)
}

// TakeSnapshot fixes the files of a staged workflow as they are now, and refuses what cannot be sent.
func (s *Submission) TakeSnapshot(ctx context.Context, console *terminal.Console) (err error) {
	if !s.Workflow.Stage {
		return nil
	}
	s.console = console
	s.snapshot, err = files.TakeSnapshot(ctx, s.Workflow)
	if messages.CodeOf(err) == messages.Refusal_CODE_INVALID {
		return exit.Usage.Wrap(s.locate(err))
	} else if err != nil {
		return err
	}
	console.Warn(s.snapshot.Warnings...)
	return nil
}

// AsSubmitted gives the workflow that the cluster gets. That of a staged one lists its files.
func (s *Submission) AsSubmitted() *messages.Workflow {
	if s.snapshot == nil {
		return s.Workflow
	}
	// The snapshot's own copy lacks what has been set since, such as the workflows to wait for.
	planned, err := files.AsPlanned(s.Workflow)
	if err != nil {
		return s.snapshot.Workflow
	}
	planned.StagedFiles = s.snapshot.Workflow.StagedFiles
	return planned
}

// sendFiles gives the cluster what it lacks of the snapshot, if there is one.
func (s *Submission) sendFiles(ctx context.Context, client messages.Client) error {
	if s.snapshot == nil {
		return nil
	}
	sending := &terminal.Transfer{Verb: "uploading"}
	progress := terminal.StartProgress(s.console)
	progress.Show(sending)
	sent, err := s.snapshot.Send(ctx, client, sending.Update)
	progress.Stop()
	switch all := s.staged(); {
	case err != nil:
		return err
	case all.Files == 0:
	case sent.Files == 0:
		s.console.Say("uploaded nothing, since the cluster has what the jobs read: %s", describe(all))
	case sent.Files == all.Files:
		s.console.Say("uploaded %s", describe(sent))
	default:
		s.console.Say("uploaded %s, of the %s that the jobs read", describe(sent), describe(all))
	}
	return nil
}

func (s *Submission) staged() (all files.Moved) {
	for _, file := range s.snapshot.Files {
		if !wire.IsFolder(file.Path) {
			all.Files++
			all.Bytes += file.Size
		}
	}
	return all
}

func describe(moved files.Moved) string {
	return fmt.Sprintf("%s (%s)", terminal.Count(moved.Files, "file"), units.FormatSize(moved.Bytes))
}

// PrintSnapshot is --explain for a staged workflow. The records in this folder say nothing of what the cluster can reuse.
func (s *Submission) PrintSnapshot(console *terminal.Console) error {
	out := bufio.NewWriter(console.Stdout)
	for _, file := range s.snapshot.Files {
		// The error stays in the writer.
		_, _ = out.WriteString(terminal.Text(file.Path) + "\n")
	}
	if err := out.Flush(); err != nil {
		return err
	}
	console.Say("%s would go with the jobs; which staged jobs are reused is decided by the cluster, as their turn comes", describe(s.staged()))
	return nil
}
