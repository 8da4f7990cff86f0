package testkit

import (
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks that no attempt really starts before the retry delay or the snooze of the one before it is over.

const longestDelay = messages.MaxRetryDelayDays * 24 * time.Hour

// endFacts is when an attempt really ended, and the delay that it asked for, if any.
type endFacts struct {
	at    time.Duration
	asked *int64
}

func endFactsOf(e *execution, result *wire.Result) endFacts {
	if result == nil {
		return endFacts{at: e.endedAt}
	}
	return endFacts{e.endedAt, result.DelayNanos}
}

// backoffFacts is what a job owes to its earlier attempts.
type backoffFacts struct {
	failures int32
	// notBefore is the earliest time at which an attempt that is placed from now on may start.
	notBefore time.Duration
}

// noteBackoff works out how long a job has to wait, from how an attempt really ended, once its outcome is committed.
func (c *promises) noteBackoff(a *attemptFacts, outcome messages.Outcome) {
	job, w := a.job, c.workflows[a.job.key.workflow]
	step := w.spec.Steps[job.key.step]
	job.notBefore = 0
	if w.retryAsked {
		// A retry ends the waits, and starts the count of failures afresh.
		return
	}
	var wait time.Duration
	switch outcome {
	case messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_TIMED_OUT:
		job.failures++
		wait = leastBackoff(step.RetryDelay, job.failures)
	case messages.Outcome_OUTCOME_SNOOZED:
	default:
		return
	}
	if a.end.asked != nil {
		wait = min(time.Duration(*a.end.asked), longestDelay)
	}
	// A member's failure is not its gang's if another member was lost or handed back, which is not followed here.
	if a.actual == outcome && step.Gang == nil && wait > 0 {
		job.notBefore = a.end.at + wait
	}
}

// leastBackoff is the shortest wait that the manual allows after a job's nth failure.
func leastBackoff(delay *messages.RetryDelay, nth int32) time.Duration {
	first, longest := delay.GetFirst().AsDuration(), delay.GetMax().AsDuration()
	wait := first
	for range nth - 1 {
		wait = min(2*wait, longest)
	}
	return max(first, min(wait, longest/3*2))
}

// noteDue takes in the time that a job's record promises, which also holds for the members of a gang.
func (c *promises) noteDue(job *jobFacts, record *wire.JobRecord) {
	if record.State.Final() {
		job.backoffFacts = backoffFacts{}
	}
	if record.DueUnixNano == 0 {
		return
	}
	sim := c.pool.sim
	left := time.Unix(0, record.DueUnixNano).Sub(sim.Now())
	job.notBefore = max(job.notBefore, sim.Elapsed()+left)
}

// expectDelay keeps a simulation in which nothing happens for this long from counting as stuck.
func (s *Sim) expectDelay(d time.Duration) {
	s.horizon = max(s.horizon, idleHorizon+min(d, longestDelay))
}

func (s *Sim) expectRetryDelays(workflow *messages.Workflow) {
	for _, step := range workflow.Steps {
		s.expectDelay(max(step.RetryDelay.GetFirst().AsDuration(), step.RetryDelay.GetMax().AsDuration()))
	}
}

func (c *promises) checkBackoff(a *attemptFacts, e *execution) {
	early := a.notBefore - c.pool.sim.Elapsed()
	if early > 0 && !c.workflows[a.job.key.workflow].retryAsked {
		c.broken("attempt %d of %v started %s before its delay was over", e.Number, a.job.key, early)
	}
}

// noteRetry marks the workflows that a retry may be about.
func (c *promises) noteRetry(ref *messages.WorkflowRef) {
	c.retryAskedByName = c.retryAskedByName || ref.GetId() == 0
	for id, w := range c.workflows {
		w.retryAsked = w.retryAsked || ref.GetId() == 0 || ref.GetId() == id
	}
}
