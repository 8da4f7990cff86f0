package cluster

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Step is a step of a workflow whose result is a T.
type Step[T any] struct{ stepRef }

// Result waits for a run of the step's workflow to end, and gives the step's result. If the step
// did not succeed, the error is a [*Failure]. In a run that was found, the step is known by its name.
func (s Step[T]) Result(ctx context.Context, run *Run) (result T, err error) {
	place, err := s.placeIn(ctx, run)
	if err != nil {
		return result, err
	}
	status, err := run.outcome(ctx)
	if err != nil {
		return result, err
	}
	// A workflow can succeed with steps skipped, if one gathered the survivors of a step that had no items.
	if status.State != messages.State_STATE_SUCCEEDED || status.Counts.GetSkipped() > 0 {
		detail, err := run.detail(ctx)
		if err != nil {
			return result, err
		}
		if step := detail.Steps[place]; step.State != messages.State_STATE_SUCCEEDED {
			return result, cmp.Or[error](failureOf(status), &Failure{status.Id, step.State, step.Reason})
		}
	}
	result, whole, err := s.collect(ctx, run)
	if err == nil && !whole {
		return s.Result(ctx, run)
	}
	return result, err
}

// Wait is like [Step.Result], but returns as soon as this step has ended, while the rest of the workflow may go on.
func (s Step[T]) Wait(ctx context.Context, run *Run) (result T, err error) {
	place, err := s.placeIn(ctx, run)
	for whole := false; !whole && err == nil; {
		var succeeded bool
		succeeded, err = s.awaitEnd(ctx, run, place)
		if succeeded {
			result, whole, err = s.collect(ctx, run)
		}
	}
	return result, err
}

// awaitEnd gives neither success nor an error if a retry has revived the step just after its end.
func (s stepRef) awaitEnd(ctx context.Context, run *Run, place int) (succeeded bool, err error) {
	watched, err := run.watch(ctx, &messages.WatchRequest{UntilStep: s.Name()}, func(*messages.WatchResponse) error { return nil })
	if err != nil {
		return false, err
	}
	detail, err := run.detail(ctx)
	if err != nil {
		return false, err
	}
	switch status, step := detail.Status, detail.Steps[place]; {
	case step.State == messages.State_STATE_SUCCEEDED:
		return true, nil
	case status.State == messages.State_STATE_CANCELLED && step.State != messages.State_STATE_FAILED:
		return false, failureOf(status)
	case step.State.Final():
		return false, &Failure{status.Id, step.State, reasonOf(step)}
	case status.Version == watched.Version:
		// Only an Archive ends a watch before its step.
		return false, messages.Refuse(messages.Refusal_CODE_CONFLICT, "step %q has not ended, and no node is running", s.Name())
	}
	return false, nil
}

func reasonOf(step *messages.StepStatus) string {
	reason := "step " + step.Name + " " + step.State.Word()
	if len(step.Failures) > 0 {
		return reason + ": " + step.Failures[0].Cause
	}
	if step.Reason != "" {
		return reason + ": " + step.Reason
	}
	return reason
}

func (r *Run) detail(ctx context.Context) (*messages.GetWorkflowResponse, error) {
	return messages.Call(ctx, r.client, &messages.GetWorkflowRequest{Workflow: r.ref(), WithSteps: true})
}

// placeIn gives the step's index among the steps of a run, and refuses a step whose result cannot be read there.
func (s stepRef) placeIn(ctx context.Context, run *Run) (int, error) {
	place, steps := s.place, run.request.GetWorkflow().GetSteps()
	if run.request == nil {
		stored, err := messages.Call(ctx, run.client, &messages.GetWorkflowRequest{Workflow: run.ref(), WithSpec: true})
		if err != nil {
			return 0, err
		}
		steps = stored.Spec.GetSteps()
		place = slices.IndexFunc(steps, func(step *messages.Step) bool { return step.Name == s.Name() })
	} else if s.workflow != run.origin {
		place = -1
	}
	switch {
	case place < 0 || place >= len(steps):
		return 0, invalid("step %q is not part of workflow %d", s.Name(), run.ID())
	case shapeOf(steps[place]) != shapeOf(s.spec):
		return 0, invalid("step %q of workflow %d is %s and not %s", s.Name(), run.ID(), shapeOf(steps[place]), shapeOf(s.spec))
	case steps[place].Function == "" && !steps[place].Capture:
		return 0, invalid("the output of step %q was not kept; call Output or Lines before Submit", s.Name())
	}
	return place, nil
}

// collect reads the results of a step that has succeeded. They are not whole if a retry has begun to redo it since.
func (s Step[T]) collect(ctx context.Context, run *Run) (result T, whole bool, err error) {
	var values [][]byte
	request := &messages.ListJobsRequest{Workflow: run.ref(), Step: s.Name(), WithResults: true, Brief: true, PageSize: 10_000}
	for {
		page, err := messages.Call(ctx, run.client, request)
		if err != nil {
			return result, false, err
		}
		for _, job := range page.Jobs {
			if !job.State.Final() {
				return result, false, nil
			}
			value := job.Result
			if s.spec.Resident && job.State == messages.State_STATE_SUCCEEDED {
				if value, err = run.wholeResult(ctx, job.Step, job.Index, value); err != nil {
					return result, false, err
				}
			}
			values = append(values, value)
		}
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			result, err = joinResults[T](s.spec, values)
			return result, true, err
		}
	}
}

// joinResults makes one value of the results of a step's jobs.
func joinResults[T any](spec *messages.Step, values [][]byte) (result T, err error) {
	if spec.Function != "" && (spec.Each == nil || spec.Gang != nil) {
		return codec.Decode[T](values[0])
	}
	joined := []byte{byte(wire.ValueList)}
	if spec.Function == "" {
		joined[0] = byte(wire.ValueBytes)
	}
	for _, value := range values {
		if spec.Function != "" {
			joined = protowire.AppendBytes(joined, value)
			continue
		}
		_, output, err := wire.UnpackValue(value)
		if err != nil {
			return result, err
		}
		if spec.Resident {
			joined = wire.AppendAnswer(joined, output)
		} else {
			joined = append(joined, output...)
		}
	}
	return codec.Decode[T](joined)
}
