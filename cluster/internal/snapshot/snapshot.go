// Package snapshot finds and hashes the submitter's files that a staged workflow may read, and sends those that the cluster lacks.
package snapshot

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Snapshot is the submitter's files that a staged workflow may read, as they were when it was taken.
type Snapshot struct {
	// Workflow is ready to be submitted once the files have been sent.
	Workflow *messages.Workflow
	// Files is in the order of the paths.
	Files []*messages.StagedFile
	// Warnings tell of paths that are not sent, though the user may think so.
	Warnings []string

	project provenance.Project
	// sources holds a file for each content.
	sources map[wire.Hash]source
}

// source is a file as it was when it was hashed.
type source struct {
	name  string
	stamp filesys.Stamp
}

// folderOf gives the submitter's folder of a staged workflow that has no snapshot yet. Unless it has a project, that is the
// directory of its first command, as for the records of a run in place, or the current one if that is not absolute.
func folderOf(workflow *messages.Workflow) (string, error) {
	if workflow.Project != "" {
		return filesys.Absolute(workflow.Project)
	}
	first := slices.IndexFunc(workflow.Steps, func(s *messages.Step) bool { return len(s.GetInputs())+len(s.GetOutputs()) > 0 })
	if first < 0 {
		first = slices.IndexFunc(workflow.Steps, func(s *messages.Step) bool { return s.GetFunction() == "" })
	}
	if first >= 0 && filepath.IsAbs(workflow.Steps[first].GetCwd()) {
		return filesys.Absolute(workflow.Steps[first].Cwd)
	}
	return filesys.Absolute(".")
}

// Take finds and hashes all that a leader may look up for the jobs of a staged workflow. It does not change the
// workflow. What the user must correct is a refusal with the code for invalid.
func Take(ctx context.Context, disk filesys.Disk, workflow *messages.Workflow) (*Snapshot, error) {
	folder, err := folderOf(workflow)
	if err != nil {
		return nil, err
	}
	p, err := provenance.Open(disk, nil, folder)
	if err != nil {
		return nil, err
	}
	moved, err := relocated(p, workflow)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Workflow: moved, project: p, sources: map[wire.Hash]source{}}
	jobs, err := actors.Footprints(s.Workflow)
	if err != nil {
		return nil, err
	}
	if err := newCollector(ctx, s).collect(jobs); err != nil {
		return nil, err
	}
	table := &messages.Source{Columns: wire.StagedColumns()}
	for _, file := range s.Files {
		table.Values = wire.AppendStagedRow(table.Values, file)
	}
	s.Workflow.StagedFiles = table
	return s, nil
}

// AsPlanned gives a workflow in the form that a leader checks and plans. For a staged one that is a shallow copy, whose
// working directories start at its folder.
func AsPlanned(workflow *messages.Workflow) (*messages.Workflow, error) {
	if !workflow.Stage {
		return workflow, nil
	}
	folder, err := folderOf(workflow)
	if err != nil {
		return nil, err
	}
	return relocated(provenance.Project{Disk: filesys.Local, Root: folder}, workflow)
}

// relocated gives a copy of a workflow that does not say where its folder lies.
func relocated(p provenance.Project, workflow *messages.Workflow) (*messages.Workflow, error) {
	moved := client.ShallowCopy(workflow)
	moved.Stage = true
	moved.Project = ""
	moved.Steps = slices.Clone(workflow.Steps)
	for i, step := range moved.Steps {
		if step == nil || step.Function != "" {
			continue
		}
		cwd, inside := nameOf(p, filesys.Locate(p.Disk, p.Root, step.Cwd))
		if !inside {
			refusal := messages.Refuse(messages.Refusal_CODE_INVALID, "the working directory %s is outside %s, the folder that a staged "+
				"workflow takes along; submit from a folder that holds both, or start the command with cd", step.Cwd, p.Root)
			refusal.Step = int32(i + 1)
			refusal.Field = "cwd"
			return nil, refusal
		}
		moved.Steps[i] = client.ShallowCopy(step)
		moved.Steps[i].Cwd = cwd
	}
	return moved, nil
}

// nameOf gives the staged name of a clean and absolute path, if that lies in the project however either is spelled.
func nameOf(p provenance.Project, path string) (name string, inside bool) {
	name, inside = filesys.Within(p.Root, path)
	if !inside {
		name, inside = filesys.Within(filesys.WithoutLinks(p.Disk, p.Root), filesys.WithoutLinks(p.Disk, path))
	}
	return filepath.ToSlash(name), inside
}

func (s *Snapshot) checkUnchanged(from source) error {
	if info, err := s.project.Disk.Stat(s.project.PathOf(from.name)); err != nil || filesys.StampOf(info).WrittenSince(from.stamp) {
		return fmt.Errorf("%s changed while it was being sent, so nothing was submitted; try again once nothing writes to it", from.name)
	}
	return nil
}
