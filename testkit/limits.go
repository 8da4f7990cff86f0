package testkit

import (
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// This file checks limits and rates against what really starts.

type limitKey struct {
	name string
	rate bool
}

type keyFacts struct {
	// counts holds each count that has been submitted for the key, in order. The per of a rate is the latest.
	counts []submittedCount
	per    time.Duration
	// starts holds the attempts that may still count: for a limit those that run, and for a rate those within its span.
	starts []limitedStart
}

type submittedCount struct {
	count int32
	at    time.Duration
}

type limitedStart struct {
	attempt   *attemptFacts
	execution *execution
	at        time.Duration
}

// noteRules takes the limits and rates of a workflow that is being written, unless that is only a retry changing its needs.
func (c *promises) noteRules(w *workflowFacts, write *wire.Write) {
	if w.spec != nil || c.pool.data.Get([]byte(feature.KeyPrefix+feature.Limits)) == nil {
		return
	}
	for _, step := range decode[messages.Workflow](c, write).Steps {
		for _, limit := range step.Limits {
			c.noteRule(limitKey{limit.Key, false}, limit.Count, 0)
		}
		for _, rate := range step.Rates {
			c.noteRule(limitKey{rate.Key, true}, rate.Count, rate.Per.AsDuration())
		}
	}
}

func (c *promises) noteRule(key limitKey, count int32, per time.Duration) {
	if c.keys == nil {
		c.keys = map[limitKey]*keyFacts{}
	}
	facts := c.keys[key]
	if facts == nil {
		facts = &keyFacts{}
		c.keys[key] = facts
	}
	if per != facts.per {
		// Starts that had left the earlier span are rightly forgotten.
		facts.starts = nil
		facts.per = per
	}
	if last := len(facts.counts) - 1; last < 0 || facts.counts[last].count != count {
		facts.counts = append(facts.counts, submittedCount{count, c.pool.sim.Elapsed()})
	}
}

// checkLimits checks an attempt that really starts.
func (c *promises) checkLimits(a *attemptFacts, e *execution) {
	if a.placement.OnlyCheck {
		return
	}
	job, now := a.job.key, c.pool.sim.Elapsed()
	step := c.workflows[job.workflow].spec.Steps[job.step]
	for _, limit := range step.Limits {
		facts := c.keys[limitKey{limit.Key, false}]
		facts.starts = slices.DeleteFunc(facts.starts, func(s limitedStart) bool { return s.execution.ended })
		facts.starts = append(facts.starts, limitedStart{a, e, now})
	}
	c.checkRunningUnderLimits(a)
	for _, rate := range step.Rates {
		facts := c.keys[limitKey{rate.Key, true}]
		facts.starts = slices.DeleteFunc(facts.starts, func(s limitedStart) bool { return s.at <= now-facts.per })
		facts.starts = append(facts.starts, limitedStart{a, e, now})
		started := c.countStarts(facts, func(limitedStart) bool { return true })
		if allowed := c.allowedFor(a, facts); started > allowed {
			c.broken("%v makes %d that started within %s with the rate %q, which allows %d", job, started, facts.per, rate.Key, allowed)
		}
	}
}

// checkRunningUnderLimits checks the limits of an attempt that starts, or goes on after a wait.
func (c *promises) checkRunningUnderLimits(a *attemptFacts) {
	job := a.job.key
	for _, limit := range c.workflows[job.workflow].spec.Steps[job.step].Limits {
		facts := c.keys[limitKey{limit.Key, false}]
		running := c.countStarts(facts, func(s limitedStart) bool { return !s.execution.waiting && !s.execution.ended })
		if allowed := c.allowedFor(a, facts); running > allowed {
			c.broken("%v makes %d that run with the limit %q, which allows %d", job, running, limit.Key, allowed)
		}
	}
}

// countStarts leaves out the attempts that were given up, with their worker or with a workflow that kept causing panics.
func (c *promises) countStarts(facts *keyFacts, counts func(limitedStart) bool) (n int32) {
	for _, s := range facts.starts {
		abandoned := strings.HasPrefix(c.workflows[s.attempt.job.key.workflow].status.GetReason(), "its actors ")
		if s.attempt.outcome != messages.Outcome_OUTCOME_LOST && !abandoned && counts(s) {
			n++
		}
	}
	return n
}

// allowedFor is the highest count that may have been the newest at any time since the attempt was granted.
func (c *promises) allowedFor(a *attemptFacts, facts *keyFacts) (allowed int32) {
	p := c.pool
	granted := a.placedAt - 10*(p.latency+p.disk)
	for _, submitted := range slices.Backward(facts.counts) {
		allowed = max(allowed, submitted.count)
		// A leader that is disturbed may take any time from a grant to its commit.
		if max(submitted.at, p.disturbed) < granted {
			break
		}
	}
	return allowed
}

// isKeyInUse reports whether the record of a limit, a rate or a window is still needed. A rule must count exactly the stored
// workflows that name its key, or it would be deleted too early or never.
func (c *promises) isKeyInUse(stored *wire.Write) bool {
	kind, name := stored.Key[1], string(stored.Key[2:])
	if kind == 'w' {
		window := decode[wire.WindowRecord](c, stored)
		var lastStart int64
		for _, gap := range window.GapNanos {
			lastStart += gap
		}
		return len(window.AttemptGaps) > 0 || c.pool.sim.Now().Sub(time.Unix(0, lastStart+window.PerNanos)) < c.timeout()
	}
	namesIt := func(step *messages.Step) bool {
		return kind == 'l' && slices.ContainsFunc(step.Limits, func(limit *messages.Limit) bool { return limit.Key == name }) ||
			kind == 'r' && slices.ContainsFunc(step.Rates, func(rate *messages.Rate) bool { return rate.Key == name })
	}
	var workflows int64
	for _, w := range c.workflows {
		if !w.forgotten && slices.ContainsFunc(w.spec.GetSteps(), namesIt) {
			workflows++
		}
	}
	return workflows > 0 && workflows == decode[wire.LimitRecord](c, stored).Workflows
}
