package files

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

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
	j := &Job{project: p, assignment: a, cwd: filepath.Join(p.root, a.Cwd)}
	if _, inside := within(p.root, j.cwd); !inside || isAbsolute(a.Cwd) {
		return nil, fmt.Errorf("its working directory %s is not within its folder", a.Cwd)
	}
	for _, name := range a.Files.GetOutputs() {
		o := output{name: name, path: filepath.Join(j.cwd, name)}
		if isAbsolute(name) {
			o.path = j.locate(name)
			j.spoiled = "its output " + name + " has an absolute path, so it is not stored"
		} else if key, inside := within(p.root, o.path); !inside || key == "." {
			return nil, fmt.Errorf("its output %s is not within its folder", name)
		}
		j.outputs = append(j.outputs, o)
	}
	return &Staged{j}, j.findAbsoluteInputs(ctx)
}

func (j *Job) findAbsoluteInputs(ctx context.Context) error {
	f := j.assignment.Files
	j.inputs.seen = map[string]bool{}
	for _, names := range [][]string{f.GetMadeInputs(), f.GetInputs()} {
		for _, name := range names {
			if !isAbsolute(name) {
				continue
			}
			if err := j.addInput(ctx, name); err != nil {
				return err
			}
		}
	}
	for _, pattern := range f.GetPatterns() {
		if !isAbsolute(pattern) {
			continue
		}
		if err := j.addMatches(ctx, pattern); err != nil {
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
		request.AbsoluteInputs = append(request.AbsoluteInputs, &messages.StagedFile{Path: in.name, Hash: asBytes(in.hash)})
	}
	return request
}

// Folders lists the job's working directory, and the other folders that must be there for its outputs.
func (s *Staged) Folders() []string {
	folders := []string{s.job.cwd}
	for _, o := range s.job.outputs {
		if wire.IsFolder(o.name) {
			folders = append(folders, o.path)
		} else {
			folders = append(folders, filepath.Dir(o.path))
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
	args, err = s.job.writeLists(s.job.root + ".list")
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
