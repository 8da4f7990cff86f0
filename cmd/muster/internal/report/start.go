package report

import (
	"time"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// untilStart is zero or less unless the workflow waits for its start time.
func untilStart(w *messages.WorkflowStatus) time.Duration {
	if w.StartsAt == nil || w.State.Final() {
		return 0
	}
	return time.Until(w.StartsAt.AsTime())
}

// ageOrWait is how long a workflow has taken, or how long it has yet to wait.
func ageOrWait(w *messages.WorkflowStatus) string {
	if left := untilStart(w); left > 0 {
		return "starts in " + units.FormatDuration(left)
	}
	return units.FormatDuration(age(w))
}

func startLine(w *messages.WorkflowStatus) string {
	start := w.StartsAt.AsTime().Local().Format(timeLayout)
	if left := untilStart(w); left > 0 {
		return "Starts:     " + start + ", in " + units.FormatDuration(left)
	}
	return "Not before: " + start
}
