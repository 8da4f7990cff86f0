package files

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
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

	project
	// sources holds a file for each content.
	sources map[wire.Hash]source
}

// source is a file as it was when it was hashed.
type source struct {
	name  string
	stamp stamp
}

// folderOf gives the submitter's folder of a staged workflow that has no snapshot yet. Unless it has a project, that is the
// directory of its first command, as for the records of a run in place, or the current one if that is not absolute.
func folderOf(workflow *messages.Workflow) (string, error) {
	if workflow.Project != "" {
		return absolute(workflow.Project)
	}
	first := slices.IndexFunc(workflow.Steps, func(s *messages.Step) bool { return len(s.GetInputs())+len(s.GetOutputs()) > 0 })
	if first < 0 {
		first = slices.IndexFunc(workflow.Steps, func(s *messages.Step) bool { return s.GetFunction() == "" })
	}
	if first >= 0 && filepath.IsAbs(workflow.Steps[first].GetCwd()) {
		return absolute(workflow.Steps[first].Cwd)
	}
	return absolute(".")
}

// Snapshot finds and hashes all that a leader may look up for the jobs of a staged workflow. It does not change the
// workflow. What the user must correct is a refusal with the code for invalid.
func (k *Keeper) Snapshot(ctx context.Context, workflow *messages.Workflow) (*Snapshot, error) {
	folder, err := folderOf(workflow)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{sources: map[wire.Hash]source{}}
	if s.project, err = k.project(folder); err != nil {
		return nil, err
	}
	if s.Workflow, err = s.relocated(workflow); err != nil {
		return nil, err
	}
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
	return project{disk: Local, root: folder}.relocated(workflow)
}

// relocated gives a copy of a workflow that does not say where its folder lies.
func (p project) relocated(workflow *messages.Workflow) (*messages.Workflow, error) {
	moved := client.ShallowCopy(workflow)
	moved.Stage = true
	moved.Project = ""
	moved.Steps = slices.Clone(workflow.Steps)
	for i, step := range moved.Steps {
		if step == nil || step.Function != "" {
			continue
		}
		cwd, inside := p.nameOf(Locate(p.disk, p.root, step.Cwd))
		if !inside {
			refusal := messages.Refuse(messages.Refusal_CODE_INVALID, "the working directory %s is outside %s, the folder that a staged "+
				"workflow takes along; submit from a folder that holds both, or start the command with cd", step.Cwd, p.root)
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
func (p project) nameOf(path string) (name string, inside bool) {
	name, inside = within(p.root, path)
	if !inside {
		name, inside = within(withoutLinks(p.disk, p.root), withoutLinks(p.disk, path))
	}
	return filepath.ToSlash(name), inside
}

// pathOf gives the absolute path of a staged name.
func (p project) pathOf(name string) string { return filepath.Join(p.root, filepath.FromSlash(name)) }

// prepareRecords makes the folder of records, and tells git to ignore it.
func (p project) prepareRecords() error {
	if err := p.disk.MkdirAll(p.records); err != nil {
		return err
	}
	ignore := filepath.Join(p.root, stateFolder, ".gitignore")
	if _, err := p.disk.Lstat(ignore); !isAbsent(err) {
		return err
	}
	return p.disk.Append(ignore, []byte("*\n"))
}

// Content reads one of the files whole. It is for simulated disks, whose files are small.
func (s *Snapshot) Content(hash wire.Hash) ([]byte, error) {
	from, known := s.sources[hash]
	if !known {
		return nil, fmt.Errorf("no file of the snapshot has the hash %s", hash)
	}
	data, err := s.disk.ReadFile(s.pathOf(from.name))
	return data, errors.Join(err, s.checkUnchanged(from))
}

func (s *Snapshot) checkUnchanged(from source) error {
	info, err := s.disk.Stat(s.pathOf(from.name))
	if err == nil {
		// A new mode or hard link moves the time of the last change, and leaves the content alone.
		now := stampOf(info)
		now.changed = from.stamp.changed
		if now == from.stamp {
			return nil
		}
	}
	return changedWhileSent(from.name)
}

func changedWhileSent(name string) error {
	return fmt.Errorf("%s changed while it was being sent, so nothing was submitted; try again once nothing writes to it", name)
}
