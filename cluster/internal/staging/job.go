package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filecache"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Job is the files of one staged attempt. It goes through Examine, Open, Prepare, its command, Finish and Close, and may
// skip to Close at any point. Only Fetching and Sending may be called concurrently.
type Job struct {
	stager     *Stager
	assignment *wire.Assignment
	caller     *wire.StagedCaller

	cache  *filecache.Cache
	files  *jobio.Staged
	opened *wire.OpenJobResponse
	folder folder
	lists  []string

	hold    atomic.Pointer[filecache.Hold]
	sending atomic.Pointer[messages.Progress]
}

// Command is how a staged job is started.
type Command struct {
	Args, Env []string
	Dir       string
}

// NewJob does nothing that can block.
func (s *Stager) NewJob(a *wire.Assignment) *Job {
	caller := &wire.Caller{Workflow: a.Workflow, Attempt: a.Attempt, Instance: s.config.Instance}
	return &Job{stager: s, assignment: a, caller: &wire.StagedCaller{Caller: caller, Step: a.Step, Index: a.Index}}
}

// Failure gives the result of a job that has met an error before its command started. Another worker gets to try it, unless
// the cluster has lost an input.
func Failure(err error) *wire.Result {
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: err.Error()}
	if messages.CodeOf(err) != messages.Refusal_CODE_DATA_LOSS {
		result.Obstacle = wire.Result_OBSTACLE_OTHER
	}
	return result
}

// Examine hashes the inputs at absolute paths. It may be repeated.
func (j *Job) Examine(ctx context.Context) (err error) {
	if j.cache, err = j.stager.openCache(); err != nil {
		return err
	}
	j.folder.path = j.cache.ScratchPath()
	j.files, err = j.stager.keeper.Stage(ctx, j.assignment, j.folder.path)
	return err
}

// Open asks the leader about the job. It gives a result if the job is not to run.
func (j *Job) Open(ctx context.Context) (*wire.Result, error) {
	request := j.files.Opening()
	request.Job = j.caller
	request.Platform = runtime.GOOS + "/" + runtime.GOARCH
	opened, err := call[*wire.OpenJobResponse](ctx, j, request)
	j.opened = opened
	switch {
	case err != nil:
		return nil, fmt.Errorf("its inputs cannot be listed: %w", err)
	case opened.Failure != "":
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: opened.Failure}, nil
	case opened.Reuse != nil:
		result := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Reused: true, Outputs: opened.Reuse.Outputs, ReuseKey: opened.ReuseKey}
		if j.assignment.Capture {
			result.Value = opened.Reuse.Value
		}
		return result, nil
	case j.assignment.Files.GetOnlyCheck():
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true, Why: cmp.Or(opened.Why, "it cannot be reused")}, nil
	}
	return nil, nil
}

// Prepare makes the job's folder, with its inputs.
func (j *Job) Prepare(ctx context.Context) (Command, error) {
	folders := j.files.Folders()
	copies, err := j.folder.layOut(j.cache, folders, j.opened.Inputs)
	if err != nil {
		return Command{}, fmt.Errorf("its folder cannot be made: %w", err)
	}
	if err := j.fill(ctx, copies, j.opened.Inputs); err != nil {
		return Command{}, err
	}
	return j.commandIn(folders[0])
}

// fill makes the copies, and then the links that are among the inputs.
func (j *Job) fill(ctx context.Context, copies []*filecache.Copy, inputs []*messages.StagedFile) error {
	hold := j.cache.Hold(j.folder.path, copies)
	j.hold.Store(hold)
	if err := hold.Fill(ctx, j.pull, j.assignment.Membership == nil); err != nil {
		return err
	}
	if err := j.folder.addLinks(inputs); err != nil {
		return fmt.Errorf("its folder cannot be made: %w", err)
	}
	return nil
}

// commandIn writes the job's lists, and gives its command for a working directory.
func (j *Job) commandIn(dir string) (command Command, err error) {
	command.Dir = dir
	for _, entry := range j.assignment.Env {
		command.Env = append(command.Env, strings.ReplaceAll(entry, wire.StagedCwd, dir))
	}
	command.Args, j.lists, err = j.files.WriteLists()
	return command, err
}

func (j *Job) pull(ctx context.Context, list []transfer.File, create func(transfer.File) (transfer.Target, error)) error {
	read := func(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
		return call[*messages.ReadFilesResponse](ctx, j, &wire.ReadJobFilesRequest{Job: j.caller, Read: request})
	}
	if err := transfer.Pull(ctx, read, list, create, transfer.Options{Pace: &j.stager.down}); err != nil {
		return fmt.Errorf("its inputs cannot be fetched: %w", err)
	}
	return nil
}

// Fetching says how far the job's inputs have come, in bytes.
func (j *Job) Fetching() *messages.Progress {
	if hold := j.hold.Load(); hold != nil {
		return hold.Progress()
	}
	return &messages.Progress{}
}

// Sending says how far its outputs have come, and is nil before they are sent.
func (j *Job) Sending() *messages.Progress { return j.sending.Load() }

// Finish completes the result of the job's command. A success stays one only if its outputs are safely stored.
func (j *Job) Finish(ctx context.Context, result *wire.Result, stderrTail string) {
	if len(j.assignment.Files.GetOutputs()) > 0 && !result.Unstarted {
		result.Why = j.opened.Why
	}
	if result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED {
		j.files.Finish(ctx, result, j.opened.ReuseKey)
	}
	if result.Outcome != messages.Outcome_OUTCOME_SUCCEEDED {
		return
	}
	outputs, err := copiesOf(result.Outputs)
	if err == nil {
		err = j.send(ctx, outputs)
	}
	if err != nil {
		Overrule(result, messages.Outcome_OUTCOME_FAILED, fmt.Sprintf("its outputs cannot be stored: %v", err))
		return
	}
	result.Notices = append(result.Notices, j.folder.dropped(j.assignment, j.opened.Inputs)...)
	if name := j.missedItem(stderrTail); name != "" {
		result.Notices = append(result.Notices, fmt.Sprintf("a job of step %q succeeded without its item's file %s; behind from, such a file "+
			"must lie in an input that is declared without placeholders, such as its folder", j.assignment.Step, name))
		// A reuse would hide the notice.
		result.ReuseKey = nil
	}
	j.hold.Load().Adopt(outputs)
}

// missedItem gives a value of the job's item that it was not given as a file, and that its command has complained of. Only the
// command knows whether an item is a file, and a pipeline succeeds without it.
func (j *Job) missedItem(stderrTail string) string {
	for line := range strings.Lines(stderrTail) {
		if !strings.Contains(line, "No such file") {
			continue
		}
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(":'\"", r) })
		for _, value := range j.assignment.Params {
			isNamed := slices.ContainsFunc(words, func(word string) bool { return strings.TrimSpace(word) == value })
			wasGiven := func(file *messages.StagedFile) bool { return file.Path == path.Join(j.assignment.Cwd, value) }
			if value != "" && isNamed && !path.IsAbs(value) && !slices.ContainsFunc(j.opened.Inputs, wasGiven) {
				return value
			}
		}
	}
	return ""
}

// Overrule gives a success another outcome, and takes away what only a success may have.
func Overrule(result *wire.Result, outcome messages.Outcome, reason string) {
	result.Outcome, result.Error = outcome, reason
	result.Value, result.Outputs, result.ReuseKey = nil, nil, nil
}

func (j *Job) send(ctx context.Context, outputs []*filecache.Copy) error {
	if len(outputs) == 0 {
		return nil
	}
	list := make([]transfer.File, len(outputs))
	for i, file := range outputs {
		list[i] = transfer.File{Hash: file.Hash, Size: file.Size, Name: file.Name}
	}
	return j.push(ctx, list, j.folder.open)
}

func (j *Job) push(ctx context.Context, list []transfer.File, open transfer.Open) error {
	send := func(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
		return call[*messages.SendFilesResponse](ctx, j, &wire.SendJobFilesRequest{Job: j.caller, Send: request})
	}
	progress := func(done, total int64) {
		j.sending.Store(&messages.Progress{Done: done, Total: total, Note: "bytes of outputs sent"})
	}
	return transfer.Push(ctx, send, list, open, transfer.Options{Progress: progress, Pace: &j.stager.up, LikelyNew: true})
}

// Close removes the job's folder. Nothing of the job may still be running.
func (j *Job) Close() error {
	if hold := j.hold.Load(); hold != nil {
		hold.TakeBack()
		defer hold.Release()
	}
	var errs []error
	for _, list := range j.lists {
		errs = append(errs, os.RemoveAll(list))
	}
	return errors.Join(append(errs, j.folder.remove())...)
}

func call[Response proto.Message](ctx context.Context, j *Job, request proto.Message) (response Response, err error) {
	err = j.stager.config.Cluster(ctx, j.assignment, request, func(answer proto.Message) error {
		response = answer.(Response)
		return nil
	})
	return response, err
}
