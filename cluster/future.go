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
		return result, &Failure{status.Id, status.State, fmt.Sprintf("%s failed: %s", f.request.Workflow.Steps[0].Name, own.Error)}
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
	each := &batchReader[T]{batch: b, succeeded: make([]bool, b.size), f: f}
	request := &messages.WatchRequest{WithJobs: true, WithResults: true, Brief: true, ResultsAsRuns: true}
	status, err := b.watch(ctx, request, each.read)
	if err != nil {
		return err
	}
	return failureOf(status)
}

// batchReader is one call of [Batch.Each].
type batchReader[T any] struct {
	batch *Batch[T]
	// succeeded holds the results that f has been given, because a workflow that is submitted again sends them again.
	succeeded []bool
	f         func(i int, result T, err error) error
}

func (r *batchReader[T]) read(response *messages.WatchResponse) error {
	for _, run := range response.Results {
		if err := r.readRun(run); err != nil {
			return err
		}
	}
	for _, job := range response.Jobs {
		if err := r.readJob(job); err != nil {
			return err
		}
	}
	return nil
}

func (r *batchReader[T]) readRun(run *messages.ResultRun) error {
	values := run.Values
	for i, size := range run.Sizes {
		if size < 0 || int(size) > len(values) {
			return fmt.Errorf("the results from job %d on are cut short", run.FirstIndex)
		}
		if err := r.readResult(run.FirstIndex+int64(i), values[:size:size]); err != nil {
			return err
		}
		values = values[size:]
	}
	return nil
}

func (r *batchReader[T]) readJob(job *messages.Job) error {
	switch {
	case job.State == messages.State_STATE_SUCCEEDED:
		return r.readResult(job.Index, job.Result)
	case !job.State.Final() || r.succeeded[job.Index-1]:
		return nil
	}
	reason := fmt.Sprintf("job %d of %s %s", job.Index, job.Step, job.State.Word())
	if job.Error != "" {
		reason += ": " + job.Error
	}
	var none T
	return r.f(int(job.Index-1), none, &Failure{r.batch.ID(), job.State, reason})
}

func (r *batchReader[T]) readResult(index int64, value []byte) error {
	if r.succeeded[index-1] {
		return nil
	}
	r.succeeded[index-1] = true
	result, err := codec.Decode[T](value)
	if err != nil {
		return fmt.Errorf("the result of job %d: %w", index, err)
	}
	return r.f(int(index-1), result, nil)
}
