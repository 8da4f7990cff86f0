package dashboard

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// outline is a workflow's steps at one version. It is not changed once made.
type outline struct {
	status *messages.WorkflowStatus
	steps  []*messages.StepStatus
	structure
}

// structure is what is the same at every version. What Set can change, such as needs and timeouts, does not belong here.
type structure struct {
	// parents and commands are by the step's position.
	parents   [][]int
	commands  []string
	pipelines [][]int
	// estimates has seconds by the step's name.
	estimates map[string]float64
}

// outlines keeps the latest outline, because a specification holds the workflow's items and may be large.
type outlines struct{ last atomic.Pointer[outline] }

func (o *outlines) get(ctx context.Context, c call) (*outline, error) {
	request := &messages.GetWorkflowRequest{Workflow: c.ref()}
	response, err := messages.Call(ctx, c, request)
	if err != nil {
		return nil, err
	}
	// A directory that is removed and used again gives out the same ids.
	last := o.last.Load()
	known := last != nil && last.status.Id == c.id && proto.Equal(last.status.SubmittedAt, response.Status.SubmittedAt)
	if known && last.status.Version == response.Status.Version {
		return last, nil
	}
	request.WithSteps, request.WithSpec = true, !known
	if response, err = messages.Call(ctx, c, request); err != nil {
		return nil, err
	}
	next := &outline{status: response.Status, steps: response.Steps}
	if known {
		next.structure = last.structure
	} else {
		next.readSpec(response.Spec)
	}
	o.last.Store(next)
	return next, nil
}

func (o *outline) readSpec(spec *messages.Workflow) {
	positions := make(map[string]int, len(o.steps))
	for i, step := range o.steps {
		positions[step.Name] = i
	}
	o.pipelines = findPipelines(spec.Steps, positions)
	o.estimates = map[string]float64{}
	for i, step := range spec.Steps {
		o.estimates[o.steps[i].Name] = step.Estimate.AsDuration().Seconds()
		var parents []int
		for _, name := range slices.Concat(step.After, step.AfterAny, step.Gather, step.GatherAny, step.Each.GetFollow(), []string{step.Each.GetFrom()}) {
			if position, found := positions[name]; found {
				parents = append(parents, position)
			}
		}
		o.parents, o.commands = append(o.parents, parents), append(o.commands, command(step))
	}
}

func command(step *messages.Step) string {
	text := cmp.Or(step.Shell, step.Bash, step.Function, terminal.ShellLine(step.Run...))
	if text == "" && len(step.Candidates) > 0 {
		text = cmp.Or(step.Candidates[0].Shell, step.Candidates[0].Bash, terminal.ShellLine(step.Candidates[0].Run...))
	}
	return cell(text)
}

// cell makes a text that may be long fit for a table.
func cell(text string) string { return terminal.Text(terminal.Shorten(text, 200)) }
