package cluster

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/messages"
)

// Workflow is a graph of steps in the making. Functions add themselves with [Function.Step],
// [Function.Over], [Function.Each], [Function.Follow], [Function.After] and [Function.AfterAny], and
// commands with [Workflow.Command]. A mistake is kept, and reported by [Workflow.Submit]. It is
// not safe for concurrent use.
type Workflow struct {
	name  string
	steps []*messages.Step
	// named counts the steps that would have each default name.
	named map[string]int
	err   error
}

// NewWorkflow starts a workflow with no steps.
func NewWorkflow(name string) *Workflow { return &Workflow{name: name, named: map[string]int{}} }

// AnyStep is a step of a workflow, whatever its result.
type AnyStep interface {
	// Name is the step's name in its workflow.
	Name() string
	owner() *Workflow
}

type stepRef struct {
	workflow *Workflow
	spec     *messages.Step
	// place is its index among the workflow's steps.
	place int
}

// Name is the step's name in its workflow.
func (r stepRef) Name() string     { return r.spec.GetName() }
func (r stepRef) owner() *Workflow { return r.workflow }

// Command is a step of a workflow that runs a program, on a worker that runs commands.
type Command struct{ stepRef }

// Command adds a program and its arguments, which no shell reads.
func (w *Workflow) Command(args []string, options ...Option) Command {
	return Command{w.add(&messages.Step{Run: slices.Clone(args)}, nil, nil, options)}
}

// Shell adds a script for sh. What is put in for a placeholder is quoted.
func (w *Workflow) Shell(script string, options ...Option) Command {
	return Command{w.add(&messages.Step{Shell: script}, nil, nil, options)}
}

// Bash adds a script for bash, which runs under "set -euo pipefail". What is put in for a placeholder is quoted.
func (w *Workflow) Bash(script string, options ...Option) Command {
	return Command{w.add(&messages.Step{Bash: script}, nil, nil, options)}
}

// Output is what the command's jobs print, in item order. Call it before the workflow is submitted.
func (c Command) Output() Step[string] {
	c.spec.Capture = true
	return Step[string](c)
}

// Lines is the lines that the command's jobs print, less the blank ones. Call it before the workflow is submitted.
func (c Command) Lines() Step[[]string] {
	c.spec.Capture = true
	return Step[[]string](c)
}

func (w *Workflow) add(step *messages.Step, err error, defaults, options []Option) stepRef {
	for _, option := range slices.Concat(defaults, options) {
		switch {
		case option.err != nil:
			err = cmp.Or(err, option.err)
		case option.step == nil:
			err = cmp.Or(err, invalid("%s is an option of a workflow, not of one of its steps", cmp.Or(option.name, "that")))
		case option.commandOnly && step.Function != "":
			err = cmp.Or(err, invalid("%s is an option of a command, not of the function %s", option.name, step.Function))
		case slices.ContainsFunc(option.uses, func(used AnyStep) bool { return used == nil || used.owner() != w }):
			err = cmp.Or(err, invalid("%s names a step of another workflow", option.name))
		default:
			option.step(step)
		}
	}
	if step.Name == "" {
		words := append(slices.Concat(step.Run, strings.Fields(step.Shell+step.Bash)), "command")
		step.Name = cmp.Or(step.Function, path.Base(words[0]))
		w.named[step.Name]++
		if w.named[step.Name] > 1 {
			step.Name = fmt.Sprintf("%s-%d", step.Name, w.named[step.Name])
		}
	}
	w.steps, w.err = append(w.steps, step), cmp.Or(w.err, err)
	return stepRef{w, step, len(w.steps) - 1}
}

// Submit hands the workflow over, whole or not at all, and returns when it is committed. A workflow
// can be submitted any number of times.
func (w *Workflow) Submit(ctx context.Context, to Client, options ...Option) (*Run, error) {
	steps := make([]*messages.Step, len(w.steps))
	for i, step := range w.steps {
		// Copy the step, because Output and Lines may change it while the cluster is still reading the request.
		steps[i] = client.ShallowCopy(step)
	}
	return w.submit(ctx, to, steps, options)
}

// request gives the submit of these steps, which are the workflow's own or copies of them.
func (w *Workflow) request(steps []*messages.Step, options []Option) (*messages.SubmitRequest, error) {
	request, err := &messages.SubmitRequest{Workflow: &messages.Workflow{Name: w.name, Steps: steps}}, w.err
	for _, option := range options {
		if option.err != nil || option.workflow == nil {
			err = cmp.Or(err, option.err, invalid("%s is an option of a step, not of a whole workflow", cmp.Or(option.name, "that")))
		} else {
			option.workflow(request)
		}
	}
	return request, err
}

// submit takes over steps.
func (w *Workflow) submit(ctx context.Context, to Client, steps []*messages.Step, options []Option) (*Run, error) {
	request, err := w.request(steps, options)
	if err != nil {
		return nil, err
	}
	keyed := request.Key != ""
	if request.AcceptExisting && !keyed {
		return nil, invalid("AcceptExisting needs a Key, by which the existing workflow is known")
	}
	if !keyed {
		// The run keeps the key, so that all who wait for it submit the same workflow again after a restore.
		request.Key = newKey(ctx, to)
	}
	response, err := Submit(ctx, to, request)
	if err != nil {
		return nil, err
	}
	// A key that was made up here can be known only from an earlier try of this same submit.
	response.Existing = response.Existing && keyed
	run := &Run{client: to, request: request, origin: w, answer: response}
	run.id.Store(response.Id)
	if request.AcceptExisting && response.Existing {
		// The stored workflow may not be the one in the request, so it is treated as one that was found.
		run.request = nil
	}
	return run, nil
}

// submitAlone submits a workflow of one step. If [AcceptExisting] took another in its place, accepted is how many jobs that has.
func submitAlone(ctx context.Context, to Client, step *messages.Step, err error, defaults, options []Option) (run *Run, accepted int, _ error) {
	w, ofWorkflow := workflowOfOne(step, err, defaults, options)
	run, err = w.submit(ctx, to, w.steps, ofWorkflow)
	if err != nil {
		return nil, 0, err
	}
	run.onlyStep = step.Name
	if run.request == nil {
		_, accepted, err = findAlone(ctx, to, run.ref(), shapeOf(step))
	}
	return run, accepted, err
}

// workflowOfOne makes a workflow of one step. It applies the options that are for the step, and gives the others.
func workflowOfOne(step *messages.Step, err error, defaults, options []Option) (w *Workflow, ofWorkflow []Option) {
	var ofStep []Option
	for _, option := range slices.Concat(defaults, options) {
		if option.workflow != nil {
			ofWorkflow = append(ofWorkflow, option)
		} else {
			ofStep = append(ofStep, option)
		}
	}
	w = NewWorkflow("")
	w.add(step, err, nil, ofStep)
	return w, ofWorkflow
}
