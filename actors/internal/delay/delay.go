// Package delay decides when a delayed workflow starts, whether it can wait for that without actors, and how fast those
// that are due get theirs.
//
// A delayed workflow is dormant: it has a key in an index by start time in place of its key among the live ones, and no actor.
// Admission keeps one alarm for the earliest, and wakes one portion for each commit. A cancel or an after wakes it early, for
// good, and its Workflow then waits for the time, so no other actor knows of dormancy. The portions slow down while many woken
// workflows are live but never stop, or workflows that cannot run would hold up all that are due after them. The ids of those
// that are due wait in memory, in a line for each set of limit keys. The lines take turns, so a backlog at one limit delays no
// other by more than a portion's interval.
package delay

import (
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// StartOf gives the time before which no job of a workflow starts. It reports false if the workflow names none.
func StartOf(spec *messages.Workflow, submitted time.Time) (start time.Time, delayed bool) {
	if spec.StartIn != nil {
		start = submitted.Add(spec.StartIn.AsDuration())
	}
	if spec.StartAt != nil && (spec.StartIn == nil || spec.StartAt.AsTime().After(start)) {
		start = spec.StartAt.AsTime()
	}
	return start, spec.StartIn != nil || spec.StartAt != nil
}

// Check refuses a workflow that, submitted now, would start too far ahead or never.
func Check(spec *messages.Workflow, now time.Time) error {
	start, delayed := StartOf(spec, now)
	if !delayed {
		return nil
	}
	wait := start.Sub(now)
	if wait > plan.MaxDelay {
		refusal := messages.Refuse(messages.Refusal_CODE_INVALID, "the start at %s is more than ten years away", Format(start))
		refusal.Field = "start_at"
		return refusal
	}
	if deadline := spec.CancelWhen.GetDeadline(); deadline != nil && deadline.AsDuration() <= wait {
		refusal := messages.Refuse(messages.Refusal_CODE_INVALID,
			"the deadline of %s counts from the submit, so it would pass before the start in %s; add that wait to it, or use a timeout",
			deadline.AsDuration(), wait.Round(time.Second))
		refusal.Field = "cancel_when"
		return refusal
	}
	return nil
}

// MayBeDormant reports whether a new workflow has nothing to do until its start time, and so needs no actor. The others
// watch a detector or another workflow, hold their outputs, look for jobs to keep, or are tracked by whatever made them.
func MayBeDormant(p *plan.Plan, status *messages.WorkflowStatus) bool {
	if status.StartsAt == nil || !status.StartsAt.AsTime().After(status.SubmittedAt.AsTime()) {
		return false
	}
	hasDuties := p.Spec.CancelWhen != nil || len(p.Spec.After) > 0 || p.Spec.Updates != 0 || p.HasOutputs()
	return !hasDuties && status.Parent == nil && status.Schedule == ""
}

// Format writes a start time for a message. The leader does not know its reader's zone.
func Format(start time.Time) string { return start.UTC().Format(time.RFC3339) }
