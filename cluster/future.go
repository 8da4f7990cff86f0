package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
)

// Run is a workflow that has been submitted. It is safe for concurrent use. Giving up a wait, or
// losing the connection, cancels nothing.
type Run struct {
	client  Client
	request *messages.SubmitRequest
	id      atomic.Int64
	// origin is the Workflow from which request was built.
	origin *Workflow
}

// ID is the workflow's id, as the command line knows it. It changes if a cluster that was restored
// from an older backup has to be given the workflow again.
func (r *Run) ID() int64 { return r.id.Load() }

// Wait returns when the workflow has ended. If it did not succeed, the error is a [*Failure].
func (r *Run) Wait(ctx context.Context) error {
	status, err := r.watch(ctx, nil)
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

// Retry runs the failed and cancelled jobs again, and what was skipped for them. [CPUs], [Memory],
// [GPUs] and [Where] change the needs of their steps. Wait again for the outcome.
func (r *Run) Retry(ctx context.Context, needs ...Option) error {
	changed, err := needsOf("Retry", needs)
	if err == nil {
		_, err = messages.Call(ctx, r.client, &messages.RetryRequest{Workflow: r.ref(), Needs: changed})
	}
	return err
}

// Status gives the workflow's state and counts as they are now.
func (r *Run) Status(ctx context.Context) (*messages.WorkflowStatus, error) {
	response, err := messages.Call(ctx, r.client, &messages.GetWorkflowRequest{Workflow: r.ref()})
	return response.GetStatus(), err
}

func (r *Run) ref() *messages.WorkflowRef { return &messages.WorkflowRef{Id: r.ID()} }

// watch follows the workflow to its end, handing each job that has finished to finished, if that is set.
func (r *Run) watch(ctx context.Context, finished func(*messages.Job) error) (status *messages.WorkflowStatus, err error) {
	request := &messages.WatchRequest{Workflow: r.ref(), WithJobs: finished != nil, WithResults: true, Brief: true}
	err = Watch(ctx, r.client, request, r.request, func(response *messages.WatchResponse) error {
		status = response.Status
		r.id.Store(status.Id)
		for _, job := range response.Jobs {
			if err := finished(job); err != nil {
				return err
			}
		}
		return nil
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
	status, err := f.watch(ctx, func(job *messages.Job) error {
		if job.Index == 1 {
			own = job
		}
		return nil
	})
	switch {
	case err != nil:
		return result, err
	case status.State == messages.State_STATE_SUCCEEDED:
		return codec.Decode[T](own.GetResult())
	case status.State == messages.State_STATE_FAILED && own.GetError() != "":
		status = &messages.WorkflowStatus{Id: status.Id, State: status.State, Reason: fmt.Sprintf("%s failed: %s", own.Step, own.Error)}
	}
	return result, failureOf(status)
}

// Batch is the results of many calls, once they have run.
type Batch[T any] struct {
	*Run
	size int
}

// Wait gives the results in the order of the inputs. If not all jobs succeeded, the error is a
// [*Failure], and the results of those that did are still there.
func (b *Batch[T]) Wait(ctx context.Context) ([]T, error) {
	results := make([]T, b.size)
	err := b.Each(ctx, func(i int, result T, _ error) error {
		results[i] = result
		return nil
	})
	return results, err
}

// Each calls f as each job finishes, with the place of its input and its result or error, and then
// returns as [Run.Wait] does. It stops at the first error from f. It leaves out jobs that never
// started, and gives a failed one again if that is retried meanwhile.
func (b *Batch[T]) Each(ctx context.Context, f func(i int, result T, err error) error) error {
	succeeded := make([]bool, b.size)
	status, err := b.watch(ctx, func(job *messages.Job) error {
		var result T
		i := int(job.Index - 1)
		switch {
		case !job.State.Final() || succeeded[i]:
			return nil
		case job.State != messages.State_STATE_SUCCEEDED:
			reason := fmt.Sprintf("job %d of %s %s", job.Index, job.Step, job.State.Word())
			if job.Error != "" {
				reason += ": " + job.Error
			}
			return f(i, result, &Failure{b.ID(), job.State, reason})
		}
		result, err := codec.Decode[T](job.Result)
		succeeded[i] = true
		if err != nil {
			return fmt.Errorf("the result of job %d: %w", job.Index, err)
		}
		return f(i, result, nil)
	})
	if err != nil {
		return err
	}
	return failureOf(status)
}
