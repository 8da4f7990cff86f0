package jobio

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Staged is the files of one attempt that runs in a folder of its own. It keeps no records, since the leader decides
// about its reuse.
type Staged struct {
	job *Job
}

// Stage hashes a staged job's inputs at absolute paths. The job's folder need not exist yet.
func (k *Keeper) Stage(ctx context.Context, a *wire.Assignment, folder string) (*Staged, error) {
	p, err := k.project(folder)
	if err != nil {
		return nil, err
	}
	j := &Job{project: p, assignment: a, cwd: filepath.Join(p.Root, a.Cwd), inputs: inputs{seen: map[string]bool{}}}
	if _, inside := filesys.Within(p.Root, j.cwd); !inside || filesys.IsAbsolute(a.Cwd) {
		return nil, fmt.Errorf("its working directory %s is not within its folder", a.Cwd)
	}
	for _, name := range a.Files.GetOutputs() {
		o := provenance.Output{Name: name, Path: filepath.Join(j.cwd, name)}
		if filesys.IsAbsolute(name) {
			o.Path = j.locate(name)
			j.spoiled = "its output " + name + " has an absolute path, so it is not stored"
		} else if key, inside := filesys.Within(p.Root, o.Path); !inside || key == "." {
			return nil, fmt.Errorf("its output %s is not within its folder", name)
		}
		j.outputs = append(j.outputs, o)
	}
	return &Staged{j}, j.findAbsoluteInputs(ctx)
}

func (j *Job) findAbsoluteInputs(ctx context.Context) error {
	for name, way := range j.declaredInputs() {
		if !filesys.IsAbsolute(name) {
			continue
		}
		if way == asMade {
			// A staged job leaves no record to compare its output with.
			way = asPath
		}
		if err := j.addDeclared(ctx, name, way); err != nil {
			return err
		}
	}
	return j.addMentioned(ctx)
}

// Opening gives the part of the request to open the job that depends on the worker's files.
func (s *Staged) Opening() *wire.OpenJobRequest {
	j := s.job
	request := &wire.OpenJobRequest{MustRun: cmp.Or(j.assignment.Files.GetMustRun(), j.spoiled)}
	for _, in := range j.inputs.list {
		request.AbsoluteInputs = append(request.AbsoluteInputs, &messages.StagedFile{Path: in.name, Hash: asBytes(in.Hash)})
	}
	return request
}

// Folders lists the job's working directory, and the other folders that must be there for its outputs.
func (s *Staged) Folders() []string {
	folders := []string{s.job.cwd}
	for _, o := range s.job.outputs {
		if wire.IsFolder(o.Name) {
			folders = append(folders, o.Path)
		} else {
			folders = append(folders, filepath.Dir(o.Path))
		}
	}
	return folders
}

// WriteLists writes the job's lists beside its folder. It gives the arguments to run, and the files that it has made
// even if it fails.
func (s *Staged) WriteLists() (args, lists []string, err error) {
	if len(s.job.assignment.Files.GetLists()) == 0 {
		return s.job.assignment.Args, nil, nil
	}
	args, err = s.job.writeLists(s.job.project.Root + ".list")
	return args, s.job.lists, err
}

// Finish checks and hashes the outputs of a command that has succeeded, and adds them to its result with the key for its
// reuse. It turns the result into a failure if they are not as they should be.
func (s *Staged) Finish(ctx context.Context, result *wire.Result, reuseKey []byte) {
	j := s.job
	if err := j.checkLeftovers(result); err != nil {
		fail(result, err)
		return
	}
	outputs, err := j.harvest(ctx)
	if err != nil {
		fail(result, err)
		return
	}
	result.Outputs = outputs
	changed, doubtful := j.changedInputs(ctx)
	if changed != "" {
		result.Notices = append(result.Notices, j.changedNotice(changed))
	}
	if cmp.Or(changed, doubtful, j.spoiled) == "" {
		result.ReuseKey = reuseKey
	}
}
