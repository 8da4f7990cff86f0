package query

import (
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
)

// explainDelayed says until when the delayed jobs of a step wait.
func explainDelayed(step *plan.Step, delayed records.Delayed) string {
	reason := "waits out its retry delay until "
	if delayed.Snoozed {
		reason = "is snoozed until "
	}
	reason += time.Unix(0, delayed.FirstUnixNano).UTC().Format(time.RFC3339)
	if delayed.Jobs > 1 && !step.IsGang() {
		reason += ", when the first of these jobs is due"
	}
	return reason
}
