package worker

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// A leader of the first release would start a job again at once, whatever delay its result names, and takes a snooze for a
// fault of the worker. So the worker itself sits the delay out, and the job counts as running meanwhile. Every heartbeat
// looks at such a result again.

// holdsBack reports whether a task's result must not be sent yet.
func (w *Actor) holdsBack(t *task, now time.Time) bool {
	if w.leaderDelays || !w.takesJobs() || t.aborted {
		return false
	}
	return now.Sub(t.ended) < time.Duration(t.result.GetDelayNanos())
}

// translateSnooze turns a snooze into a hand-back, which costs the job nothing either, for a leader that knows no snoozes.
func (w *Actor) translateSnooze(t *task) {
	if !w.leaderDelays && t.result.Outcome == messages.Outcome_OUTCOME_SNOOZED {
		t.result = proto.CloneOf(t.result)
		t.result.Outcome, t.result.Error = messages.Outcome_OUTCOME_HANDED_BACK, "it snoozed"
	}
}
