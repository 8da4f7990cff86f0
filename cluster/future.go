package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// Run is a workflow that has been submitted. It is safe for concurrent use. Giving up a wait, or
// losing the connection, cancels nothing.
type Run struct {
	client Client
	// request is nil for a workflow that was found. Otherwise origin is the Workflow from which it was built.
	request *messages.SubmitRequest
	origin  *Workflow
	answer  *messages.SubmitResponse
	id      atomic.Int64
	// onlyStep names the step of a [Future] or a [Batch].
	onlyStep string
}

// ID is the workflow's id, as the command line knows it. It changes if a cluster that was restored
// from an older backup has to be given the workflow again.
func (r *Run) ID() int64 { return r.id.Load() }

// Wait returns when the workflow has ended. If it did not succeed, the error is a [*Failure].
func (r *Run) Wait(ctx context.Context) error {
	status, err := r.outcome(ctx)
	if err != nil {
		return err
	}
	return failureOf(status)
}

// Cancel returns when the cancellation is committed. The workflow ends once its jobs have stopped.
func (r *Run) Cancel(ctx context.Context, reason string) error {
	_, err := messages.Call(ctx, r.client, &messages.CancelRequest{Workflow: r.ref(), Reason: reason})
	return err
}

// Retry runs the failed and cancelled jobs again, and what was skipped for them. The options of
// [Run.Set] change their steps. Wait again for the outcome.
func (r *Run) Retry(ctx context.Context, options ...Option) error {
	change, err := changeOf("Retry", options)
	if err == nil {
		_, err = messages.Call(ctx, r.client, feature.Retry(&messages.RetryJobsRequest{Workflow: r.ref(), Change: change}))
	}
	return err
}

// Status gives the workflow's state and counts as they are now.
func (r *Run) Status(ctx context.Context) (*messages.WorkflowStatus, error) {
	response, err := messages.Call(ctx, r.client, &messages.GetWorkflowRequest{Workflow: r.ref()})
	return response.GetStatus(), err
}

func (r *Run) ref() *messages.WorkflowRef { return &messages.WorkflowRef{Id: r.ID()} }

// outcome waits for the workflow to end.
func (r *Run) outcome(ctx context.Context) (*messages.WorkflowStatus, error) {
	return r.watch(ctx, &messages.WatchRequest{OnlyOutcome: true}, func(*messages.WatchResponse) error { return nil })
}

// watch follows the workflow to its end, and gives its last status. It fills in the request's workflow.
func (r *Run) watch(ctx context.Context, request *messages.WatchRequest, receive func(*messages.WatchResponse) error) (status *messages.WorkflowStatus, err error) {
	request.Workflow = r.ref()
	err = Watch(ctx, r.client, request, r.request, func(response *messages.WatchResponse) error {
		status = response.Status
		r.id.Store(status.Id)
		return receive(response)
	})
	return status, err
}

// Failure is a workflow that ended without succeeding. If it was cancelled, it matches [ErrCancelled].
type Failure struct {
	Workflow int64
	State    messages.State
	// Reason names the first cause.
	Reason string
}

func (f *Failure) Error() string {
	if f.State == messages.State_STATE_CANCELLED {
		return fmt.Sprintf("workflow %d was cancelled: %s", f.Workflow, f.Reason)
	}
	return fmt.Sprintf("workflow %d: %s", f.Workflow, f.Reason)
}

// Is lets [errors.Is] find [ErrCancelled].
func (f *Failure) Is(target error) bool {
	return f.State == messages.State_STATE_CANCELLED && target == ErrCancelled
}

func failureOf(status *messages.WorkflowStatus) error {
	if status.State == messages.State_STATE_SUCCEEDED {
		return nil
	}
	return &Failure{status.Id, status.State, status.Reason}
}

// Future is the result of one call, once that has run.
type Future[T any] struct{ *Run }

// Wait gives the result. If there is none, the error is a [*Failure] with the function's own error in its text.
func (f *Future[T]) Wait(ctx context.Context) (result T, err error) {
	var own *messages.Job
	request := &messages.WatchRequest{OnlyOutcome: true, WithJobs: true, WithResults: true, Brief: true}
	status, err := f.watch(ctx, request, func(response *messages.WatchResponse) error {
		for _, job := range response.Jobs {
			if job.Index == 1 {
				own = job
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return result, err
	case status.State == messages.State_STATE_SUCCEEDED && own == nil:
		return result, fmt.Errorf("workflow %d has succeeded, but its result was not sent", status.Id)
	case status.State == messages.State_STATE_SUCCEEDED:
		return codec.Decode[T](own.Result)
	case status.State == messages.State_STATE_FAILED && own.GetError() != "":
		return result, &Failure{status.Id, status.State, fmt.Sprintf("%s failed: %s", f.onlyStep, own.Error)}
	}
	return result, failureOf(status)
}
