package jobio

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// ErrMissing matches the error for a file that is not there or not as it should be. On a network file system it may be a
// moment later, so the call is worth repeating.
var ErrMissing = errors.New("a file is missing")

var errNoDirectory = errors.New("does not exist")

// Failure gives the result of a job that has met an error of this package before its command started.
func Failure(err error) *wire.Result {
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: err.Error()}
	if errors.Is(err, errNoDirectory) {
		result.Obstacle = wire.Result_OBSTACLE_DIRECTORY
	}
	return result
}

type missingError string

func missing(format string, args ...any) error { return missingError(fmt.Sprintf(format, args...)) }

func (e missingError) Error() string { return string(e) }

func (missingError) Is(target error) bool { return target == ErrMissing }

// Job is the files of one attempt. After [Keeper.Examine] it is either reused, or goes through [Job.Begin], its command
// and [Job.Finish].
type Job struct {
	project    provenance.Project
	assignment *wire.Assignment
	cwd        string
	inputs     inputs
	outputs    []provenance.Output
	// given is all that decides what the job makes.
	given *protocol.OutputSuccess
	// spoiled, if set, says why a success of this attempt cannot be reused.
	spoiled string
	why     string

	// lists holds the paths of the lists that Begin wrote.
	lists   []string
	notices []string
}

// Examine finds a job's inputs, and decides whether it can be reused. It touches no output.
func (k *Keeper) Examine(ctx context.Context, a *wire.Assignment) (*Job, error) {
	j, err := k.newJob(a)
	if err != nil {
		return nil, err
	}
	if err := j.findInputs(ctx); err != nil {
		return nil, err
	}
	if err := j.survey(ctx); err != nil {
		return nil, err
	}
	if err := j.checkSources(); err != nil {
		return nil, err
	}
	j.why = j.decide()
	return j, nil
}

// survey looks at the outputs of a job whose inputs have been found, and sums up what the job is given.
func (j *Job) survey(ctx context.Context) error {
	if err := j.lookAtOutputs(ctx); err != nil {
		return err
	}
	return cmp.Or(j.checkItem(), j.checkAliases(), j.describe())
}

func (k *Keeper) newJob(a *wire.Assignment) (*Job, error) {
	cwd, errCwd := filesys.Absolute(a.Cwd)
	p, errProject := k.project(cmp.Or(a.Files.GetProject(), cwd))
	if err := errors.Join(errCwd, errProject); err != nil {
		return nil, err
	}
	if _, err := k.disk.Stat(cwd); filesys.IsAbsent(err) {
		return nil, fmt.Errorf("working directory %q %w", cwd, errNoDirectory)
	}
	j := &Job{project: p, assignment: a, cwd: cwd, inputs: inputs{seen: map[string]bool{}}}
	for _, name := range a.Files.Outputs {
		j.outputs = append(j.outputs, provenance.Output{Name: name, Path: j.locate(name)})
	}
	return j, nil
}

func (j *Job) lookAtOutputs(ctx context.Context) error {
	for i := range j.outputs {
		o := &j.outputs[i]
		o.Record = j.project.RecordOf(o.Path)
		found, err := provenance.Walk{Project: j.project, Context: ctx, OnlyTimes: o.Record.GetSuccess() == nil}.At(o.Path)
		switch {
		case err == nil:
			o.Found = &found
		case filesys.IsAbsent(err):
			o.Found = nil
		case ctx.Err() != nil:
			return err
		default:
			// What cannot be read cannot be shown to be Muster's own.
			o.Found = &provenance.Content{Changed: math.MaxInt64}
		}
	}
	return nil
}

// checkItem refuses an output that is the item's own file. The leader cannot tell a column that names a job's data from one
// that names its output, but here a file that Muster did not make shows it.
func (j *Job) checkItem() error {
	for _, o := range j.outputs {
		if o.Found == nil || o.Record != nil {
			continue
		}
		for _, value := range j.assignment.Params {
			if value != "" && j.locate(value) == o.Path {
				return fmt.Errorf("its output %s is its item's own file; give the output another path or, if the job is to replace that file, remove it first", o.Name)
			}
		}
	}
	return nil
}

func (j *Job) describe() error {
	a := j.assignment
	command := provenance.NewHasher(j.project.Key(j.cwd))
	for _, arg := range a.Args {
		command.Add(j.project.WithoutRoot(arg))
	}
	if len(a.Program) > 0 {
		// Its result is its answer, and not what it prints. Its item counts as its standard input.
		command.Add("\x00resident")
	}
	for _, list := range a.Files.Lists {
		text, err := j.listText(list)
		if err != nil {
			return err
		}
		command.Add(j.project.WithoutRoot(text))
	}
	// The packed form may differ between releases of the compressor.
	_, stdin, err := wire.UnpackValue(a.Input)
	if err != nil {
		return err
	}
	j.given = &protocol.OutputSuccess{
		Command: asBytes(command.Digest()), Env: asBytes(envDigest(a)), Stdin: asBytes(sha256.Sum256(stdin)),
		Upstream: a.Files.Upstream, Spoiled: j.spoiled,
	}
	for _, in := range j.inputs.list {
		j.given.Inputs = append(j.given.Inputs, &protocol.OutputSuccess_Input{Path: j.project.Key(in.name), Content: asBytes(in.Hash)})
	}
	return nil
}

// envDigest sums up the step's own variables. An expanded one counts as it was typed, because its value may differ between
// workers, and between a check and the attempt after it.
func envDigest(a *wire.Assignment) provenance.Digest {
	nameOf := func(entry string) string {
		name, _, _ := strings.Cut(entry, "=")
		return name
	}
	env := provenance.NewHasher()
	expanded := map[string]bool{}
	for _, entry := range slices.Sorted(slices.Values(a.ExpandedEnv)) {
		expanded[nameOf(entry)] = true
		env.Add("$" + entry)
	}
	for _, entry := range slices.Sorted(slices.Values(a.Env)) {
		if name := nameOf(entry); !expanded[name] && slices.Contains(a.Files.EnvNames, name) {
			env.Add(entry)
		}
	}
	return env.Digest()
}

func asBytes(d provenance.Digest) []byte { return d[:] }

func (j *Job) decide() string {
	if len(j.outputs) == 0 {
		return "it has no outputs"
	}
	first := j.outputs[0].Record.GetSuccess()
	for _, o := range j.outputs {
		success := o.Record.GetSuccess()
		switch {
		case o.Found == nil:
			return o.Name + " is missing"
		case o.Record == nil:
			return o.Name + " was not made by Muster"
		case success == nil:
			return o.Name + " was left unfinished"
		case !o.IsAsMade() || o.Found.Folder != wire.IsFolder(o.Name):
			return o.Name + " was changed"
		case !bytes.Equal(success.Attempt, first.Attempt):
			return o.Name + " was made by another job"
		}
	}
	return cmp.Or(j.assignment.Files.MustRun, difference(first, j.given, j.assignment))
}

// Why says why the job must run, and is empty if it can be reused.
func (j *Job) Why() string { return j.why }

// Inputs lists what the job reads, declared or not, as the job names it.
func (j *Job) Inputs() []string {
	names := make([]string, len(j.inputs.list))
	for i, in := range j.inputs.list {
		names[i] = in.name
	}
	return names
}

// Contents yields the path of each input, with a text that stands for its content.
func (j *Job) Contents() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, in := range j.inputs.list {
			if !yield(in.path, string(in.Hash[:])) {
				return
			}
		}
	}
}

func (j *Job) reuse() *wire.Result {
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Reused: true, Made: j.made()}
	if j.assignment.Capture {
		result.Value = j.outputs[0].Record.Success.Result
	}
	return result
}

// ResultWithoutRunning gives the result of a job that is reused, or that was only to be checked. It is nil if the job is to begin.
func (j *Job) ResultWithoutRunning() *wire.Result {
	switch {
	case j.why == "":
		return j.reuse()
	case j.assignment.Files.OnlyCheck:
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true, Why: j.why}
	}
	return nil
}

// made sums up the paths and the content of the outputs, in whatever order they are declared.
func (j *Job) made() (sum []byte) {
	for _, o := range j.outputs {
		sum = wire.AddMade(sum, asBytes(provenance.HashOf(j.project.Key(o.Path), string(o.Found.Hash[:]))))
	}
	return sum
}

func (j *Job) locate(name string) string { return filesys.Locate(j.project.Disk, j.cwd, name) }
