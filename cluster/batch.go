package cluster

import (
	"context"
	"fmt"

	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
)

// Batch is the results of many calls, once they have run.
type Batch[T any] struct {
	*Run
	size int
}

// newBatch gives the batch of a run that was submitted with so many inputs. One that was accepted as it existed has its own number.
func newBatch[T any](run *Run, inputs, accepted int) *Batch[T] {
	if run.request == nil {
		return &Batch[T]{run, accepted}
	}
	return &Batch[T]{run, inputs}
}

// Wait gives the results in the order of the inputs. If not all jobs succeeded, the error is a
// [*Failure], and the results of those that did are still there.
func (b *Batch[T]) Wait(ctx context.Context) ([]T, error) {
	results := make([]T, b.size)
	if _, isChild := b.client.(jobClient); isChild {
		// The parent would need its room back for each result that came by itself.
		if _, err := b.outcome(ctx); err != nil {
			return results, err
		}
	}
	err := b.Each(ctx, func(i int, result T, _ error) error {
		results[i] = result
		return nil
	})
	return results, err
}

// Each calls f as each job finishes, with the place of its input and its result or error, and then
// returns as [Run.Wait] does. It stops at the first error from f. It may leave out jobs that never
// started, and gives a failed one again if that is retried meanwhile.
func (b *Batch[T]) Each(ctx context.Context, f func(i int, result T, err error) error) error {
	each := &batchReader[T]{ctx: ctx, batch: b, succeeded: make([]bool, b.size), f: f}
	request := &messages.WatchRequest{WithJobs: true, WithResults: true, Brief: true, ResultsAsRuns: true}
	status, err := b.watch(ctx, request, each.read)
	if err != nil {
		return err
	}
	return failureOf(status)
}

// batchReader is one call of [Batch.Each].
type batchReader[T any] struct {
	ctx   context.Context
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
	value, err := r.batch.wholeResult(r.ctx, "", index, value)
	if err != nil {
		return err
	}
	r.succeeded[index-1] = true
	result, err := codec.Decode[T](value)
	if err != nil {
		return fmt.Errorf("the result of job %d: %w", index, err)
	}
	return r.f(int(index-1), result, nil)
}
