package files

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

	"github.com/muster/muster/cluster/internal/protocol"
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

func (e missingError) Error() string      { return string(e) }
func (missingError) Is(target error) bool { return target == ErrMissing }

// Job is the files of one attempt. After [Keeper.Examine] it is either reused, or goes through [Job.Begin], its command
// and [Job.Finish].
type Job struct {
	project
	assignment *wire.Assignment
	cwd        string
	inputs     inputs
	outputs    []output
	// given is all that decides what the job makes.
	given *protocol.OutputSuccess
	// spoiled, if set, says why a success of this attempt cannot be reused.
	spoiled string
	why     string

	// lists holds the paths of the lists that Begin wrote.
	lists   []string
	notices []string
}

type output struct {
	// name is how the job spells path.
	name, path string
	record     *protocol.OutputRecord
	// found is nil if nothing is at the path. It has a hash only if the record has a success to compare it with.
	found *content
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
	if err := j.lookAtOutputs(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(j.checkItem(), j.checkAliases(), j.checkSources()); err != nil {
		return nil, err
	}
	if err := j.describe(); err != nil {
		return nil, err
	}
	j.why = j.decide()
	return j, nil
}

func (k *Keeper) newJob(a *wire.Assignment) (*Job, error) {
	cwd, errCwd := absolute(a.Cwd)
	p, errProject := k.project(cmp.Or(a.Files.GetProject(), cwd))
	if err := errors.Join(errCwd, errProject); err != nil {
		return nil, err
	}
	if _, err := k.disk.Stat(cwd); isAbsent(err) {
		return nil, fmt.Errorf("working directory %q %w", cwd, errNoDirectory)
	}
	j := &Job{project: p, assignment: a, cwd: cwd}
	for _, name := range a.Files.Outputs {
		j.outputs = append(j.outputs, output{name: name, path: j.locate(name)})
	}
	return j, nil
}

func (j *Job) lookAtOutputs(ctx context.Context) error {
	for i := range j.outputs {
		o := &j.outputs[i]
		o.record = j.recordOf(o.path)
		found, err := walk{project: j.project, ctx: ctx, onlyTimes: o.record.GetSuccess() == nil}.at(o.path)
		switch {
		case err == nil:
			o.found = &found
		case isAbsent(err):
			o.found = nil
		case ctx.Err() != nil:
			return err
		default:
			// What cannot be read cannot be shown to be Muster's own.
			o.found = &content{changed: math.MaxInt64}
		}
	}
	return nil
}

// checkItem refuses an output that is the item's own file. The leader cannot tell a column that names a job's data from one
// that names its output, but here a file that Muster did not make shows it.
func (j *Job) checkItem() error {
	for _, o := range j.outputs {
		if o.found == nil || o.record != nil {
			continue
		}
		for _, value := range j.assignment.Params {
			if value != "" && j.locate(value) == o.path {
				return fmt.Errorf("its output %s is its item's own file; give the output another path or, if the job is to replace that file, remove it first", o.name)
			}
		}
	}
	return nil
}

func (j *Job) describe() error {
	a := j.assignment
	command := newHasher(j.key(j.cwd))
	for _, arg := range a.Args {
		command.add(j.withoutRoot(arg))
	}
	if len(a.Program) > 0 {
		// Its result is its answer, and not what it prints. Its item counts as its standard input.
		command.add("\x00resident")
	}
	for _, list := range a.Files.Lists {
		text, err := j.listText(list)
		if err != nil {
			return err
		}
		command.add(j.withoutRoot(text))
	}
	// The packed form may differ between releases of the compressor.
	_, stdin, err := wire.UnpackValue(a.Input)
	if err != nil {
		return err
	}
	j.given = &protocol.OutputSuccess{
		Command: asBytes(command.digest()), Env: asBytes(envDigest(a)), Stdin: asBytes(sha256.Sum256(stdin)),
		Upstream: a.Files.Upstream, Spoiled: j.spoiled,
	}
	for _, in := range j.inputs.list {
		j.given.Inputs = append(j.given.Inputs, &protocol.OutputSuccess_Input{Path: j.key(in.name), Content: asBytes(in.hash)})
	}
	return nil
}

// envDigest sums up the step's own variables. An expanded one counts as it was typed, because its value may differ between
// workers, and between a check and the attempt after it.
func envDigest(a *wire.Assignment) digest {
	nameOf := func(entry string) string {
		name, _, _ := strings.Cut(entry, "=")
		return name
	}
	env := newHasher()
	expanded := map[string]bool{}
	for _, entry := range slices.Sorted(slices.Values(a.ExpandedEnv)) {
		expanded[nameOf(entry)] = true
		env.add("$" + entry)
	}
	for _, entry := range slices.Sorted(slices.Values(a.Env)) {
		if name := nameOf(entry); !expanded[name] && slices.Contains(a.Files.EnvNames, name) {
			env.add(entry)
		}
	}
	return env.digest()
}

func asBytes(d digest) []byte { return d[:] }

func (j *Job) decide() string {
	if len(j.outputs) == 0 {
		return "it has no outputs"
	}
	first := j.outputs[0].record.GetSuccess()
	for _, o := range j.outputs {
		success := o.record.GetSuccess()
		switch {
		case o.found == nil:
			return o.name + " is missing"
		case o.record == nil:
			return o.name + " was not made by Muster"
		case success == nil:
			return o.name + " was left unfinished"
		case !o.isAsMade() || o.found.folder != wire.IsFolder(o.name):
			return o.name + " was changed"
		case !bytes.Equal(success.Attempt, first.Attempt):
			return o.name + " was made by another job"
		}
	}
	return cmp.Or(j.assignment.Files.MustRun, difference(first, j.given, j.assignment.Capture))
}

func (o *output) isAsMade() bool {
	return o.found != nil && bytes.Equal(o.record.GetSuccess().GetContent(), o.found.hash[:])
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
			if !yield(in.path, string(in.hash[:])) {
				return
			}
		}
	}
}

// Reuse gives the result of a job for which [Job.Why] is empty.
func (j *Job) Reuse() *wire.Result {
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Reused: true, Made: j.made()}
	if j.assignment.Capture {
		result.Value = j.outputs[0].record.Success.Result
	}
	return result
}

// Decline gives the result of a job that was only to be checked, and must run.
func (j *Job) Decline() *wire.Result {
	return &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true, Why: j.why}
}

// made sums up the paths and the content of the outputs, in whatever order they are declared.
func (j *Job) made() (sum []byte) {
	for _, o := range j.outputs {
		sum = wire.AddMade(sum, asBytes(hashOf(j.key(o.path), string(o.found.hash[:]))))
	}
	return sum
}
