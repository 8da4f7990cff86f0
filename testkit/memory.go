package testkit

import (
	"fmt"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file is the memory of simulated commands, and the promises about its limits.

// outgrows reports whether a command comes to use more memory than it may.
func (e *execution) outgrows(exit Exit) bool { return e.MemoryLimit > 0 && exit.Memory > e.MemoryLimit }

func (e *execution) outOfMemory() *wire.Result {
	return &wire.Result{
		Outcome: messages.Outcome_OUTCOME_OUT_OF_MEMORY, PeakMemory: e.MemoryLimit + 1,
		Error: fmt.Sprintf("out of memory: it used more than %d bytes", e.MemoryLimit),
	}
}

// memoryFacts is what a job's committed attempts say of the memory that it is due.
type memoryFacts struct {
	// outgrown is the most memory with which it has run out.
	outgrown int64
	// chargeable counts the outcomes that may have used one of its retries.
	chargeable int32
}

// rungFacts is what an attempt was due when it was placed.
type rungFacts struct {
	candidate int32
	// limit is zero if its memory is not enforced. last says that there was no larger size.
	limit int64
	last  bool
}

// ladderOf gives the sizes that an attempt's step now allows it, or nil if they are not enforced.
func (c *promises) ladderOf(a *attemptFacts) []int64 {
	key := a.job.key
	step := c.workflows[key.workflow].spec.Steps[key.step]
	var own *messages.Needs
	if len(step.Candidates) > 0 {
		own = step.Candidates[a.rung.candidate].GetNeeds()
	} else if key.index == 1 {
		own = step.Gang.GetMaster().GetNeeds()
	}
	sizes, enforced := step.Needs, step.Needs.GetEnforceMemory()
	if own != nil && own.Memory != nil {
		sizes = own
	}
	if own != nil && own.EnforceMemory != nil {
		enforced = *own.EnforceMemory
	}
	if !enforced && len(sizes.GetMemoryLadder()) == 0 {
		return nil
	}
	return append([]int64{sizes.GetMemory()}, sizes.MemoryLadder...)
}

// noteRung works out the limit of an attempt as it is placed.
func (c *promises) noteRung(a *attemptFacts, attempt *messages.Attempt) {
	a.rung.candidate = attempt.Candidate
	ladder := c.ladderOf(a)
	for i, size := range ladder {
		a.rung.limit, a.rung.last = size, i == len(ladder)-1
		if size > a.job.outgrown {
			return
		}
	}
}

// checkRung checks an attempt that really starts.
func (c *promises) checkRung(a *attemptFacts, e *execution) {
	if a.placement.OnlyCheck {
		return
	}
	if due := a.rung.limit; e.MemoryLimit != due || due > 0 && e.Resources.GetMemory() != due {
		c.broken("%v is due a limit of %d bytes, and started with one of %d, and %d set aside", a.job.key, due, e.MemoryLimit, e.Resources.GetMemory())
	}
}

// noteMemory takes in an outcome as it is committed.
func (c *promises) noteMemory(a *attemptFacts, outcome messages.Outcome) {
	switch outcome {
	case messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_TIMED_OUT:
		a.job.chargeable++
	case messages.Outcome_OUTCOME_OUT_OF_MEMORY:
		if a.actual != outcome {
			c.broken("%v is recorded as out of memory, which it was not", a.job.key)
		}
		a.job.outgrown = max(a.job.outgrown, a.rung.limit)
		// The ladder may have been changed while the attempt ran.
		if ladder := c.ladderOf(a); a.rung.last || len(ladder) == 0 || ladder[len(ladder)-1] <= a.rung.limit {
			a.job.chargeable++
		}
	}
}

// checkCharges checks a job's record once its attempts have been taken in. A retry starts from the lowest rung.
func (c *promises) checkCharges(job *jobFacts, record *wire.JobRecord) {
	if job.outgrown > 0 && record.Failures > job.chargeable {
		c.broken("%v has used %d retries for %d failures, so it was charged for a climb", job.key, record.Failures, job.chargeable)
	}
	if record.State.Final() {
		job.memoryFacts = memoryFacts{}
	}
}
