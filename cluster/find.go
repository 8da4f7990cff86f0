package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
)

// ErrNotFound means that the cluster has no workflow with that key or id: none was submitted, or it is no longer kept.
var ErrNotFound = errors.New("not found")

// AcceptExisting goes beside [Key]. A known key then gives the workflow that was submitted first even if its options or
// its input differ, as they may after a deploy, and [Run.Warnings] names the difference. The function must be the same.
func AcceptExisting() Option {
	return Option{name: "AcceptExisting", workflow: func(r *messages.SubmitRequest) { r.AcceptExisting = true }}
}

// Attach gives the workflow with this id, whoever submitted it.
//
// A workflow that is found, here or by key, is not submitted again if a restore from a backup loses it.
func Attach(ctx context.Context, to Client, id int64) (*Run, error) {
	if id < 1 {
		return nil, invalid("%d is not the id of a workflow", id)
	}
	stored, err := lookUp(ctx, to, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}})
	if err != nil {
		return nil, err
	}
	return foundRun(to, stored), nil
}

// Find gives the call that [Function.Submit] made with this [Key], or an error that matches [ErrNotFound].
func (f *Function[In, Out]) Find(ctx context.Context, to Client, key string) (*Future[Out], error) {
	run, _, err := findKeyed(ctx, to, key, shape{function: f.name})
	if err != nil {
		return nil, err
	}
	return &Future[Out]{run}, nil
}

// FindBatch gives the calls that [Function.Map] made with this [Key], or an error that matches [ErrNotFound].
func (f *Function[In, Out]) FindBatch(ctx context.Context, to Client, key string) (*Batch[Out], error) {
	run, jobs, err := findKeyed(ctx, to, key, shape{function: f.name, many: true})
	if err != nil {
		return nil, err
	}
	return &Batch[Out]{run, jobs}, nil
}

// Find gives the gang that [Iterative.Submit] started with this [Key], or an error that matches [ErrNotFound].
func (it *Iterative[Part, Model, Result]) Find(ctx context.Context, to Client, key string) (*Future[Result], error) {
	run, _, err := findKeyed(ctx, to, key, shape{function: it.routine.Name})
	if err != nil {
		return nil, err
	}
	return &Future[Result]{run}, nil
}

// Existing reports whether the workflow was there already: its [Key] was known, or it was found and not submitted. A
// submit that had to be sent twice may find its own first try.
func (r *Run) Existing() bool { return r.answer.GetExisting() }

// Warnings gives what the submit was warned of, such as a step that no known worker can run.
func (r *Run) Warnings() []string { return slices.Clone(r.answer.GetWarnings()) }

// Decode reads a result as the API gives it in [messages.Job], as a function's caller would get it. What a command
// printed can be read as a string, as bytes, as a slice of its lines, or else as JSON.
func Decode[T any](result []byte) (T, error) { return codec.Decode[T](result) }

// shape is what decides the type of a step's result.
type shape struct {
	// function is empty for a command.
	function string
	many     bool
}

func shapeOf(step *messages.Step) shape {
	return shape{function: step.Function, many: step.Function != "" && step.Each != nil && step.Gang == nil}
}

func (s shape) String() string {
	switch {
	case s.function == "":
		return "a command"
	case s.many:
		return "a batch of " + s.function
	}
	return "one call of " + s.function
}

func lookUp(ctx context.Context, to Client, request *messages.GetWorkflowRequest) (*messages.GetWorkflowResponse, error) {
	stored, err := messages.Call(ctx, to, request)
	if code := messages.CodeOf(err); code == messages.Refusal_CODE_NOT_FOUND || code == messages.Refusal_CODE_FORGOTTEN {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return stored, err
}

func foundRun(to Client, stored *messages.GetWorkflowResponse) *Run {
	run := &Run{client: to, answer: &messages.SubmitResponse{Existing: true}}
	run.id.Store(stored.Status.Id)
	return run
}

func findKeyed(ctx context.Context, to Client, key string, want shape) (run *Run, jobs int, err error) {
	if key == "" {
		return nil, 0, invalid("an empty key finds nothing")
	}
	return findAlone(ctx, to, &messages.WorkflowRef{Key: key}, want)
}

// findAlone gives a workflow of one step, and how many jobs that has. It refuses any other than the wanted one, whose
// results might well decode into the wrong type without an error.
func findAlone(ctx context.Context, to Client, ref *messages.WorkflowRef, want shape) (run *Run, jobs int, err error) {
	stored, err := lookUp(ctx, to, &messages.GetWorkflowRequest{Workflow: ref, WithSpec: true})
	if err != nil {
		return nil, 0, err
	}
	steps := stored.Spec.GetSteps()
	found := fmt.Sprintf("%d steps", len(steps))
	if len(steps) == 1 {
		if shapeOf(steps[0]) == want {
			run = foundRun(to, stored)
			run.onlyStep = want.function
			return run, int(stored.Status.Counts.Total()), nil
		}
		found = shapeOf(steps[0]).String()
	}
	return nil, 0, messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"the key %q was used for workflow %d, which is %s and not %s", stored.Status.Key, stored.Status.Id, found, want)
}
