package bridge

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// collector tells the client the first outcome of each job of a map.
type collector struct {
	*bridge
	work *work
	// delivered is by place. A job that someone retries, or that an earlier run has retried, comes more than once.
	delivered []bool
	// runs and results are those of the next frame.
	runs    []int
	results values
}

func (c *collector) follow(ctx context.Context) error {
	request := &messages.WatchRequest{Workflow: c.work.ref(), WithJobs: true, WithResults: true, Brief: true, ResultsAsRuns: true}
	return messages.Stream(ctx, c.client, request, func(response *messages.WatchResponse) error {
		c.work.status.Store(response.Status)
		for _, run := range response.Results {
			if err := c.takeRun(ctx, run); err != nil {
				return err
			}
		}
		for _, job := range response.Jobs {
			if err := c.take(ctx, job); err != nil {
				return err
			}
		}
		return c.flush()
	})
}

func (c *collector) takeRun(ctx context.Context, run *messages.ResultRun) error {
	job := &messages.Job{Step: run.Step, State: messages.State_STATE_SUCCEEDED}
	rest := run.Values
	for i, size := range run.Sizes {
		if size < 0 || int(size) > len(rest) {
			return fmt.Errorf("the results from job %d on are cut short", run.FirstIndex)
		}
		job.Index = run.FirstIndex + int64(i)
		job.Result = rest[:size]
		rest = rest[size:]
		if err := c.take(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) take(ctx context.Context, job *messages.Job) error {
	place, ok := c.work.layout.placeOf(job.Step, job.Index)
	if !ok {
		return fmt.Errorf("workflow %d has a job %d of %q, which the map has not", c.work.ref().Id, job.Index, job.Step)
	}
	if c.delivered[place] || !job.State.Final() {
		return nil
	}
	c.delivered[place] = true
	_, answer, err := wire.UnpackValue(job.Result)
	switch {
	case err != nil:
		return fmt.Errorf("the result of job %d: %w", job.Index, err)
	case job.State != messages.State_STATE_SUCCEEDED:
		return c.tellFailure(ctx, place, job, answer)
	case len(answer) == 0:
		return c.tellStored(ctx, place, job)
	}
	if last := len(c.runs) - 2; last >= 0 && c.runs[last]+c.runs[last+1] == place {
		c.runs[last+1]++
	} else {
		c.runs = append(c.runs, place, 1)
	}
	c.results.add(answer)
	if c.results.isFull() {
		return c.flush()
	}
	return nil
}

func (c *collector) flush() error {
	if len(c.runs) == 0 {
		return nil
	}
	err := c.out.write(event{ID: c.work.request, Event: "results", Runs: c.runs}, c.results)
	c.runs = c.runs[:0]
	c.results = values{}
	return err
}

func (c *collector) tellFailure(ctx context.Context, place int, job *messages.Job, answer []byte) error {
	if job.State == messages.State_STATE_SKIPPED || job.State == messages.State_STATE_CANCELLED && c.work.refusal.Load() != nil {
		// Only the end says why the job did not run.
		return nil
	}
	failure := event{ID: c.work.request, Event: "failure", Place: &place, State: job.State.Word(), Message: job.Error}
	var answers values
	if len(answer) > 0 {
		answers.add(answer)
	} else if job.State == messages.State_STATE_FAILED {
		whole, err := pages.Job(ctx, c.client, c.work.ref().Id, job.Step, job.Index)
		if err != nil {
			return err
		}
		attempt := output.LastAttempt(whole)
		failure.Outcome = attempt.GetOutcome().Word()
		failure.Worker = attempt.GetWorker()
		failure.Stderr = attempt.GetStderrTail()
	}
	return c.out.write(failure, answers)
}

// tellStored downloads a result that was too large for a value. If it has none in the store, the answer really was empty.
func (c *collector) tellStored(ctx context.Context, place int, job *messages.Job) error {
	if err := c.flush(); err != nil {
		return err
	}
	stored, err := files.FindLargeAnswer(ctx, c.client, c.work.ref().Id, job.Step, job.Index)
	if err != nil {
		return err
	}
	if stored != nil {
		name := "result-" + rand.Text()
		if err := files.Download(ctx, c.client, stored, c.inScratch(name)); err != nil {
			message := fmt.Sprintf("its result cannot be fetched: %v", err)
			return c.out.write(event{ID: c.work.request, Event: "failure", Place: &place, Message: message}, values{})
		}
		return c.out.write(event{ID: c.work.request, Event: "stored", Place: &place, Local: name}, values{})
	}
	var empty values
	empty.add(nil)
	return c.out.write(event{ID: c.work.request, Event: "results", Runs: []int{place, 1}}, empty)
}
