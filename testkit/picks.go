package testkit

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// This file checks the promises about cancelling and retrying some of a workflow's jobs. It goes by what clients asked for
// and what really runs, and not by what is stored of either.

// pickFacts is what clients have asked about the jobs of one workflow.
type pickFacts struct {
	// cancels holds the answered requests to cancel jobs, and retries all requests to retry, where nil stands for every job.
	cancels []answeredCancel
	retries []*messages.JobSelection
	// retriesOver counts those that can no longer take effect.
	retriesOver int
}

type answeredCancel struct {
	jobs *messages.JobSelection
	// at is when it was answered, and commits is how many there had been by then.
	at      time.Duration
	commits int
	// retries is how many had been asked for before it.
	retries int
}

// notePick is called when a client makes a request. What it returns is called with the error once the request is over.
func (c *promises) notePick(ctx context.Context, request proto.Message) (over func(error)) {
	switch request := request.(type) {
	case *messages.RetryRequest:
		return c.noteRetryOf(ctx, request.Workflow, nil)
	case *messages.RetryJobsRequest:
		return c.noteRetryOf(ctx, request.Workflow, request.Jobs)
	case *messages.CancelJobsRequest:
		w := c.workflows[request.Workflow.GetId()]
		// A job that was spared because it ran may start again.
		if w == nil || w.picks.retriesOver < len(w.picks.retries) || request.OnlyWaiting {
			return nil
		}
		retries := len(w.picks.retries)
		return func(err error) {
			if err == nil {
				w.picks.cancels = append(w.picks.cancels, answeredCancel{request.Jobs, c.pool.sim.Elapsed(), c.pool.commits, retries})
			}
		}
	}
	return nil
}

func (c *promises) noteRetryOf(ctx context.Context, ref *messages.WorkflowRef, jobs *messages.JobSelection) (over func(error)) {
	var meant []*workflowFacts
	for id, w := range c.workflows {
		if ref.GetId() == 0 || ref.GetId() == id {
			w.picks.retries = append(w.picks.retries, jobs)
			meant = append(meant, w)
		}
	}
	return func(error) {
		if ctx.Err() != nil {
			// A request that was given up may still be on its way.
			return
		}
		for _, w := range meant {
			w.picks.retriesOver++
		}
	}
}

func isInStep(jobs *messages.JobSelection, e *execution) bool {
	return jobs.Step == "" || jobs.Step == e.Step
}

func selects(jobs *messages.JobSelection, e *execution) bool {
	holds := func(r *messages.IndexRange) bool { return r.GetFirst() <= e.Index && e.Index <= r.GetLast() }
	return jobs == nil || isInStep(jobs, e) && (len(jobs.Indexes) == 0 || slices.ContainsFunc(jobs.Indexes, holds))
}

// revivesOnlyWhatIsNamed is false for a child, which its parent retries, and where survivors are gathered, which a retry redoes.
func (w *workflowFacts) revivesOnlyWhatIsNamed() bool {
	mayGatherSurvivors := func(step *messages.Step) bool { return len(step.GatherAny)+len(step.Outputs) > 0 }
	return w.status.GetParent() == nil && !slices.ContainsFunc(w.spec.Steps, mayGatherSurvivors)
}

// cancelOf finds a cancellation of an attempt's job that no retry can have undone.
func (w *workflowFacts) cancelOf(e *execution) (answeredCancel, bool) {
	mayRevive := func(jobs *messages.JobSelection) bool {
		return selects(jobs, e) || !isInStep(jobs, e) || !w.revivesOnlyWhatIsNamed()
	}
	for _, cancel := range w.picks.cancels {
		if w.status.GetParent() == nil && selects(cancel.jobs, e) && !slices.ContainsFunc(w.picks.retries[cancel.retries:], mayRevive) {
			return cancel, true
		}
	}
	return answeredCancel{}, false
}

// checkPicks checks an attempt that really starts. One that was placed before a cancellation may be faster than the order to stop.
func (c *promises) checkPicks(a *attemptFacts, e *execution) {
	w := c.workflows[e.Workflow]
	if cancel, found := w.cancelOf(e); found && a.placedIn > cancel.commits {
		c.broken("%v was cancelled, and has started since", a.job.key)
	}
	named := func(jobs *messages.JobSelection) bool { return selects(jobs, e) }
	if a.followsFailure && len(w.picks.retries) > 0 && w.revivesOnlyWhatIsNamed() && !slices.ContainsFunc(w.picks.retries, named) {
		c.broken("%v had failed, and has started again though no retry named it", a.job.key)
	}
}

// checkPickStopped is [promises.checkStopped] for a job that was cancelled by itself.
func (c *promises) checkPickStopped(e *execution, since time.Duration) {
	if cancel, found := c.workflows[e.Workflow].cancelOf(e); found && cancel.at < since {
		c.broken("job %d of step %q of workflow %d was cancelled, and never told to stop", e.Index, e.Step, e.Workflow)
	}
}
