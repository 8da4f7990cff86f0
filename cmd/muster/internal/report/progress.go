package report

import (
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// longestNote keeps a note from pushing the other columns off the screen. JSON has it whole.
const longestNote = 48

// Meanwhile says what a job that has not finished is at: "30/100 resizing", or "retry in 5s". It is empty if there is nothing to
// add to its state. The note is as the job gave it, and must be made harmless before it is printed.
func Meanwhile(job *messages.Job, now time.Time) string {
	switch {
	case job.Fetching != nil:
		return describeFetching(job.Fetching)
	case job.Parked && job.Progress != nil:
		return "parked, " + describeProgress(job.Progress)
	case job.Parked:
		return "parked"
	case job.Progress != nil:
		return describeProgress(job.Progress)
	case job.StartsAt == nil:
		return ""
	}
	left, snoozed := job.StartsAt.AsTime().Sub(now), output.LastAttempt(job).GetOutcome() == messages.Outcome_OUTCOME_SNOOZED
	switch {
	case left <= 0:
		return "due"
	case snoozed:
		return "snoozed for " + units.FormatDuration(left)
	}
	return "retry in " + units.FormatDuration(left)
}

func describeProgress(progress *messages.Progress) string {
	var count string
	if progress.Total > 0 {
		count = number(progress.Done) + "/" + number(progress.Total)
	} else if progress.Done > 0 || progress.Note == "" {
		count = number(progress.Done)
	}
	return strings.TrimSpace(count + " " + terminal.Shorten(progress.Note, longestNote))
}

// Tries is how many attempts a job has had, counting the snoozes that are no longer listed.
func Tries(job *messages.Job) int {
	return max(len(job.Attempts), int(output.LastAttempt(job).GetNumber()))
}

type progressJSON struct {
	Done  int64  `json:"done"`
	Total *int64 `json:"total"`
	Note  string `json:"note"`
}

func shapeProgress(progress *messages.Progress) *progressJSON {
	if progress == nil {
		return nil
	}
	shaped := &progressJSON{Done: progress.Done, Note: progress.Note}
	if progress.Total > 0 {
		shaped.Total = &progress.Total
	}
	return shaped
}
