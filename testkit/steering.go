package testkit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/messages"
)

// This file checks the promises about workflows that are paused or changed.

// steeringFacts is what is known of a workflow's pauses and changes.
type steeringFacts struct {
	// pausedAt and changedAt are when its latest pause and change were committed. changes counts the changes.
	pausedAt, changedAt time.Duration
	changes             int
	// changedIn and pausedIn are the numbers of those commits, whose placements may have come before or after.
	changedIn, pausedIn int
}

// givenFacts is what an attempt is due, by what was committed before its placement.
type givenFacts struct {
	// step is nil if the attempt was placed in the commit of a change.
	step      *messages.Step
	changes   int
	candidate int32
}

// noteChanged is given the key of a workflow's definition that is being written. A retry with only needs recalls nothing, and
// does not count.
func (c *promises) noteChanged(w *workflowFacts, key []byte) {
	if w.spec != nil {
		w.changedIn = c.pool.commits
	}
	if asSubmitted := append([]byte{'5'}, key[1:]...); w.spec != nil && c.pool.data.Get(asSubmitted) != nil {
		w.changes++
		w.changedAt = c.pool.sim.Elapsed()
	}
}

func (c *promises) notePaused(w *workflowFacts, status *messages.WorkflowStatus) {
	if status.Paused && status.State != messages.State_STATE_RUNNING {
		c.broken("workflow %d is both paused and %s", status.Id, status.State.Word())
	}
	if status.Paused && !w.status.GetPaused() {
		c.pool.sim.Logf("workflow %d: paused", status.Id)
		w.pausedAt = c.pool.sim.Elapsed()
		w.pausedIn = c.pool.commits
	}
}

// checkSteered checks a new placement at the end of its commit.
func (c *promises) checkSteered(a *attemptFacts) {
	key := a.job.key
	w := c.workflows[key.workflow]
	step := w.spec.Steps[key.step]
	a.given.changes = w.changes
	// The survivors of a gang of functions cannot finish unless its lost members are replaced.
	mayReplace := a.placement.Membership.GetGeneration() > 1 && step.Function != ""
	if w.status.GetPaused() && w.pausedIn != c.pool.commits && !mayReplace {
		c.broken("%v was placed while its workflow is paused", key)
	}
	if w.changedIn == c.pool.commits {
		return
	}
	a.given.step = step
	if w.changes > 0 && !a.placement.OnlyCheck {
		c.checkCores(a)
		c.checkParallel(a)
	}
}

func (c *promises) checkCores(a *attemptFacts) {
	key, step := a.job.key, a.given.step
	needs := step.Needs
	if len(step.Candidates) > 0 {
		needs = cmp.Or(step.Candidates[a.given.candidate].GetNeeds(), needs)
	} else if key.index == 1 {
		needs = cmp.Or(step.Gang.GetMaster().GetNeeds(), needs)
	}
	if has := float64(a.placement.Resources.GetMilliCpus()) / 1000; needs != nil && needs.Cpus != nil && math.Abs(has-*needs.Cpus) > 0.001 {
		c.broken("%v was placed with %v cores, and by then needed %v", key, has, *needs.Cpus)
	}
}

// checkParallel checks a placement in a workflow that has been changed. A step may hold more slots
// than its max_parallel if that was lowered, but must then be given no more jobs.
func (c *promises) checkParallel(a *attemptFacts) {
	most := int(a.given.step.GetMaxParallel())
	if most == 0 || a.outcome != messages.Outcome_OUTCOME_RUNNING {
		return
	}
	slots := map[uint64]bool{}
	for _, other := range c.attempts {
		sameStep := other.job.key.workflow == a.job.key.workflow && other.job.key.step == a.job.key.step
		holdsSlot := other.outcome == messages.Outcome_OUTCOME_RUNNING && !other.placement.OnlyCheck && !other.placement.Shared
		if sameStep && holdsSlot && !other.hasWaited {
			slots[other.placement.Slot] = true
		}
	}
	if len(slots) > most {
		c.broken("%v was placed though its step holds %d slots, and its max_parallel is %d", a.job.key, len(slots), most)
	}
}

// checkSettings checks an attempt as it really starts. It must have the settings from when it was placed, whatever has been changed since
// and whichever leader sent it. If it was placed before a pause or a change, it may start only while the recall can be on its way.
func (c *promises) checkSettings(a *attemptFacts, e *execution) {
	step := a.given.step
	if timeout := step.GetTimeout().AsDuration(); step != nil && time.Duration(e.TimeoutNanos) != timeout {
		c.broken("%v started with a timeout of %s, and was placed with one of %s", a.job.key, time.Duration(e.TimeoutNanos), timeout)
	}
	for name, value := range step.GetEnv() {
		if c.workflows[e.Workflow].changes > 0 && !slices.Contains(e.Env, name+"="+value) {
			c.broken("%v started without %s=%s, with which it was placed", a.job.key, name, value)
		}
	}
	// A staged job first fetches its inputs, and an exclusive one waits for its lease.
	if since, late := c.recallIsLate(a); late && !e.Stage && e.LeaseNanos == 0 && !e.executor.worker.troubledSince(max(0, since-c.timeout())) {
		c.broken("%v started %s after its workflow was paused or changed", a.job.key, c.pool.sim.Elapsed()-since)
	}
}

// checkNotRecalled checks an attempt that the leader sends. A worker that was cut off may start what it already has, but is
// not sent what it missed.
func (c *promises) checkNotRecalled(a *attemptFacts) {
	if since, late := c.recallIsLate(a); late {
		c.broken("%v was sent %s after its workflow was paused or changed", a.job.key, c.pool.sim.Elapsed()-since)
	}
}

// recallIsLate reports whether an attempt should have been recalled long ago, and since when. Gangs are never recalled.
func (c *promises) recallIsLate(a *attemptFacts) (since time.Duration, late bool) {
	p, w := c.pool, c.workflows[a.job.key.workflow]
	switch {
	case a.placement.Membership != nil:
		return 0, false
	case w.status.GetPaused():
		since = w.pausedAt
	case a.given.changes < w.changes:
		since = w.changedAt
	default:
		return 0, false
	}
	patience := 10*(p.latency+p.disk) + p.network.Delay
	return since, p.sim.Elapsed() > since+patience && p.disturbed <= max(0, since-c.timeout())
}
