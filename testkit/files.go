package testkit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file runs the commands that have inputs or outputs.

// filesState is the part of an execution that only such a command has, and only on a shared disk.
type filesState struct {
	// job is set once it has begun.
	job *files.Job
	// given sums up what it was given, as that was at its start.
	given string
	// unfinished holds a call for each file that it has begun, which completes the file wherever that is by then.
	unfinished []func()
}

// prepareFiles gives the arguments to run, or else the result of a command that does not start.
func (e *execution) prepareFiles() ([]string, *wire.Result) {
	x := e.executor
	switch {
	case e.Files == nil || e.EnvError != "":
		return e.Args, nil
	case x.pool.shared == nil && e.Files.OnlyCheck:
		return nil, &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true, Why: "files are not simulated"}
	case x.pool.shared == nil:
		return e.Args, nil
	}
	if x.keeper == nil {
		x.keeper = files.New(x.pool.shared.fs)
	}
	// A simulated worker's own directory is the root, and not that of the test.
	a := proto.CloneOf(e.Assignment)
	a.Cwd = e.absolute("")
	a.Files.Project = path.Join("/", cmp.Or(a.Files.Project, a.Cwd))
	job, err := x.keeper.Examine(context.Background(), a)
	if err != nil {
		return nil, files.Failure(err)
	}
	e.given = e.describeGivenInPlace(job.Inputs())
	if result := job.ResultWithoutRunning(); result != nil {
		x.pool.promises.checkReusedInPlace(e, result)
		return nil, result
	}
	e.job = job
	args, err := job.Begin(context.Background())
	if err != nil {
		return nil, files.Failure(err)
	}
	return args, nil
}

func (e *execution) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	if e.staged != nil {
		return path.Join(e.staged.folder, e.Cwd, name)
	}
	return path.Join("/", e.Cwd, name)
}

// disk gives the file system of the command, or nil if its files are not simulated.
func (e *execution) disk() *Disk {
	p, w := e.executor.pool, e.executor.worker
	if p.shared != nil || e.staged == nil {
		return p.shared
	}
	if w.disk == nil {
		w.disk = p.sim.NewDisk()
	}
	return w.disk
}

func (e *execution) inputs() []string {
	if e.staged != nil {
		return e.stagedInputs()
	}
	if e.job == nil {
		return slices.Concat(e.Files.GetMadeInputs(), e.Files.GetInputs())
	}
	return e.job.Inputs()
}

// beginWriting leaves the first half of each file, so that a command which is cut short leaves something unfinished.
func (e *execution) beginWriting(exit Exit) {
	disk := e.disk()
	if disk == nil {
		return
	}
	writes := map[string]string{}
	if exit.Writes != nil {
		for name, content := range *exit.Writes {
			writes[e.absolute(name)] = content
		}
	} else if e.job != nil || e.staged != nil {
		content := e.defaultContent()
		for _, name := range e.Files.GetOutputs() {
			if strings.HasSuffix(name, "/") {
				name += "file"
			}
			writes[e.absolute(name)] = content
		}
	}
	for _, name := range slices.Sorted(maps.Keys(writes)) {
		content := []byte(writes[name])
		if err := disk.write(name, content[:len(content)/2:len(content)/2]); err == nil {
			replace := disk.fs.Hold(name)
			e.unfinished = append(e.unfinished, func() { replace(content) })
		}
	}
}

// defaultContent depends on all that a real command could read.
func (e *execution) defaultContent() string {
	disk := e.disk()
	var inputs []string
	for _, input := range e.inputs() {
		inputs = append(inputs, e.absolute(input))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %x %x", e.Args, e.Input, disk.sumOfContents(disk.withAllBelow(inputs))))
	return fmt.Sprintf("%x\n", sum[:8])
}

func (e *execution) finishWriting() {
	for _, finish := range e.unfinished {
		finish()
	}
}

// finishFiles completes the result of a command. The result is nil if its worker has died.
func (e *execution) finishFiles(result *wire.Result) {
	switch {
	case e.staged != nil:
		e.leaveFolder(result)
	case e.job == nil:
	case result == nil:
		// A real command's helper does this when it outlives the worker.
		for _, claim := range e.job.Claims() {
			_ = e.executor.pool.shared.fs.Touch(claim)
		}
	case result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED:
		e.job.Finish(context.Background(), result, e.job.Verify(context.Background()))
		e.noteMadeInPlace(result)
	default:
		e.job.Finish(context.Background(), result, nil)
	}
}
