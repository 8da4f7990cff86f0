package testkit

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file runs the commands of staged workflows. Each step of one calls the next when its transfers are through.

// SubmitterDisk gives the client a file system that no worker sees. A workflow with [cluster.Stage] takes its files from there,
// and [cluster.Run.Fetch] writes there. Without it the client uses the [SharedDisk], or else an empty one.
func SubmitterDisk(disk *Disk) Option { return func(s *setup) { s.submitter = disk } }

// SubmitterDisk is how package cluster finds the simulated client's files.
func (p *Pool) SubmitterDisk() files.Disk {
	p.sim.enter()
	if p.submitter == nil && p.shared == nil {
		p.submitter = p.sim.NewDisk()
	}
	return cmp.Or(p.submitter, p.shared).fs
}

// staging is the part of an execution that only a staged command has.
type staging struct {
	// folder is the job's own, on its worker's disk.
	folder string
	files  *files.Staged
	opened *wire.OpenJobResponse
	lists  []string
	// largeAnswer is set for a resident job whose answer is over the limit for a value.
	largeAnswer *outgoing
	// These are times of the simulation. The latter two are valid once hasRun and hasExited are set.
	beganAt, ranAt, exitedAt time.Duration
	hasRun, hasExited        bool
}

// stagedCommand is a command whose running time leaves out its transfers.
type stagedCommand struct{ *execution }

func (c stagedCommand) Suspended() time.Duration {
	return c.executor.pool.sim.Elapsed() - c.staged.beganAt - c.runningTime()
}

// Fetching counts the bytes of its inputs, and gives nil once the command has started.
func (c stagedCommand) Fetching() *messages.Progress {
	if c.staged.hasRun {
		return nil
	}
	return c.executor.worker.cache.progress(c.staged.opened.GetInputs())
}

func (e *execution) runningTime() time.Duration {
	switch s := e.staged; {
	case s.hasExited:
		return s.exitedAt - s.ranAt
	case s.hasRun:
		return e.executor.pool.sim.Elapsed() - s.ranAt
	}
	return 0
}

func (e *execution) stagedCaller() *wire.StagedCaller {
	caller := &wire.Caller{Workflow: e.Workflow, Attempt: e.Attempt, Instance: e.executor.worker.info.Instance}
	return &wire.StagedCaller{Caller: caller, Step: e.Step, Index: e.Index}
}

func (e *execution) startStaged(takes time.Duration) {
	x := e.executor
	s := &staging{folder: e.folderName(), beganAt: x.pool.sim.Elapsed()}
	e.staged = s
	if e.EnvError != "" {
		e.endSoon(e.failureToStart(Exit{}))
		return
	}
	var err error
	if s.files, err = files.New(e.disk().fs).Stage(context.Background(), e.Assignment, s.folder); err != nil {
		e.endSoon(stagingFailure(err))
		return
	}
	s.opened = e.knownListing()
	if s.opened != nil {
		e.cancelEnd = x.pool.sim.after(0, func() { e.whileActive(func() { e.fetch(func() { e.runInFolder(takes) }) }) })
		return
	}
	request := s.files.Opening()
	request.Job, request.Platform = e.stagedCaller(), "linux/amd64"
	callLeader(e, request, func(opened *wire.OpenJobResponse, err error) {
		s.opened = opened
		if result := e.verdict(err); result != nil {
			e.end(result)
			return
		}
		x.pool.promises.checkCommonFiles(e, opened.Inputs)
		e.fetch(func() { e.runInFolder(takes) })
	})
}

// scratchFolder holds the folders of the staged jobs that run.
const scratchFolder = "/.scratch"

// stagingFailure lets another worker try the job, unless the cluster has lost an input.
func stagingFailure(err error) *wire.Result {
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: err.Error()}
	if messages.CodeOf(err) != messages.Refusal_CODE_DATA_LOSS {
		result.Obstacle = wire.Result_OBSTACLE_OTHER
	}
	return result
}

// verdict gives the result of a job that has been opened, or nil if it is to run.
func (e *execution) verdict(err error) *wire.Result {
	switch opened := e.staged.opened; {
	case err != nil:
		return stagingFailure(fmt.Errorf("its inputs cannot be listed: %w", err))
	case opened.Failure != "":
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: opened.Failure}
	case opened.Reuse != nil:
		result := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Reused: true, Outputs: opened.Reuse.Outputs, ReuseKey: opened.ReuseKey}
		if e.Capture {
			result.Value = opened.Reuse.Value
		}
		return result
	case e.Files.GetOnlyCheck():
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true, Why: cmp.Or(opened.Why, "it cannot be reused")}
	}
	return nil
}

func (e *execution) runInFolder(takes time.Duration) {
	s := e.staged
	err := e.fillFolder()
	var args []string
	if err == nil {
		args, s.lists, err = s.files.WriteLists()
	}
	if err != nil {
		e.end(stagingFailure(fmt.Errorf("its folder cannot be made: %w", err)))
		return
	}
	s.hasRun, s.ranAt = true, e.executor.pool.sim.Elapsed()
	e.runCommand(args, takes)
}

func (e *execution) fillFolder() error {
	s, disk := e.staged, e.disk()
	for _, folder := range s.files.Folders() {
		if err := disk.fs.MkdirAll(folder); err != nil {
			return err
		}
	}
	for _, input := range s.opened.Inputs {
		name := path.Join(s.folder, input.Path)
		if len(input.Hash) == 0 {
			// A simulated disk has no links.
			if err := disk.fs.MkdirAll(name); err != nil {
				return err
			}
			continue
		}
		content := e.executor.worker.cache.use(wire.Hash(input.Hash))
		e.executor.pool.promises.checkContent(e, input, content)
		if err := disk.write(name, content); err != nil {
			return err
		}
	}
	return nil
}

// stagedInputs lists what the job was given, from its working directory.
func (e *execution) stagedInputs() (names []string) {
	for _, input := range e.staged.opened.Inputs {
		name, _ := filepath.Rel(path.Join("/", e.Cwd), path.Join("/", input.Path))
		names = append(names, filepath.ToSlash(name))
	}
	return names
}

// environment fills in a staged job's working directory.
func (e *execution) environment() (env []string) {
	if e.staged == nil {
		return e.Env
	}
	for _, entry := range e.Env {
		env = append(env, strings.ReplaceAll(entry, wire.StagedCwd, e.absolute("")))
	}
	return env
}

// collectOutputs completes the result of a staged command that has exited. It reports whether the attempt must yet send its
// outputs, after which it ends by itself.
func (e *execution) collectOutputs(result *wire.Result) (sending bool) {
	s := e.staged
	if s == nil || result == nil || !s.hasRun || s.hasExited {
		return false
	}
	s.hasExited, s.exitedAt = true, e.executor.pool.sim.Elapsed()
	if len(e.Files.GetOutputs()) > 0 {
		result.Why = s.opened.Why
	}
	if result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED {
		s.files.Finish(context.Background(), result, s.opened.ReuseKey)
	}
	if result.Outcome != messages.Outcome_OUTCOME_SUCCEEDED || len(result.Outputs) == 0 && s.largeAnswer == nil {
		return false
	}
	made := e.storeLargeAnswer(result, e.readOutputs(result.Outputs))
	e.send(made, func(err error) {
		if err != nil {
			e.end(&wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: fmt.Sprintf("its outputs cannot be stored: %v", err)})
			return
		}
		for _, file := range made {
			e.executor.worker.cache.put(file.hash, file.content)
		}
		e.end(result)
	})
	return true
}

// readOutputs gives each content once.
func (e *execution) readOutputs(outputs []*messages.StagedFile) (made []outgoing) {
	listed := map[wire.Hash]bool{}
	for _, output := range outputs {
		if len(output.Hash) == 0 || listed[wire.Hash(output.Hash)] {
			continue
		}
		listed[wire.Hash(output.Hash)] = true
		content, _ := e.disk().fs.Peek(path.Join(e.staged.folder, output.Path))
		made = append(made, outgoing{hash: wire.Hash(output.Hash), content: content})
	}
	return made
}

// leaveFolder is called when a staged attempt ends. The result is nil if its worker has died.
func (e *execution) leaveFolder(result *wire.Result) {
	for _, name := range append(e.staged.lists, e.staged.folder) {
		_ = e.disk().fs.RemoveAll(name)
	}
	e.executor.stopFetching(e)
	if result != nil {
		result.RunningNanos = max(1, int64(e.runningTime()))
	}
}
