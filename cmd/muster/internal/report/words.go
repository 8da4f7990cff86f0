// Package report shows workflows, jobs and workers: as text for people, and as JSON and CSV for programs.
package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// longestCell keeps one long value from pushing a table off the screen. JSON and CSV have it whole.
const longestCell = 120

// Title is `workflow 7 ("fit")`.
func Title(status *messages.WorkflowStatus) string {
	return fmt.Sprintf("workflow %d (%q)", status.Id, status.Name)
}

// Counts gives "10 jobs: 7 succeeded, 3 failed", or "10 jobs succeeded" when all are in one state.
func Counts(c *messages.Counts) string { return countsWithReused(c, 0) }

// progress is [Counts] with the number of jobs that were reused, as in "10 jobs succeeded (8 reused)".
func progress(status *messages.WorkflowStatus) string {
	return countsWithReused(status.Counts, status.Reused)
}

func countsWithReused(c *messages.Counts, reused int64) string {
	succeeded := "succeeded"
	if reused > 0 {
		succeeded += " (" + humanize.Comma(reused) + " reused)"
	}
	total := terminal.Count(c.Total(), "job")
	var parts []string
	for _, count := range []struct {
		n    int64
		word string
	}{
		{c.GetSucceeded(), succeeded}, {c.GetFailed(), "failed"}, {c.GetCancelled(), "cancelled"},
		{c.GetSkipped(), "skipped"}, {c.GetRunning(), "running"}, {c.GetWaiting(), "waiting"},
	} {
		if count.n > 0 && count.n == c.Total() {
			return total + " " + count.word
		} else if count.n > 0 {
			parts = append(parts, humanize.Comma(count.n)+" "+count.word)
		}
	}
	if len(parts) == 0 {
		return "no jobs"
	}
	return total + ": " + strings.Join(parts, ", ")
}

// item is a job's values, with the names of those that come from a table's columns.
func item(job *messages.Job) string {
	words := make([]string, len(job.Params))
	for i, param := range job.Params {
		words[i] = terminal.Item(param.Value)
		if param.Value == "" || len(job.Params) > 1 && strings.Contains(param.Value, " ") {
			words[i] = `"` + words[i] + `"`
		}
		if param.Name != fmt.Sprint(i+1) {
			words[i] = param.Name + "=" + words[i]
		}
	}
	return terminal.Shorten(strings.Join(words, " "), longestCell)
}

// runTime reports false for an attempt that has not started, or is nil.
func runTime(attempt *messages.Attempt) (time.Duration, bool) {
	if attempt.GetStartedUnixNano() == 0 {
		return 0, false
	}
	end := attempt.EndedUnixNano
	if end == 0 {
		end = time.Now().UnixNano()
	}
	return time.Duration(max(0, end-attempt.StartedUnixNano)), true
}

// age is how long a workflow has taken so far, since it was submitted, last revived or due to start.
func age(status *messages.WorkflowStatus) time.Duration {
	start, end := status.SubmittedAt.AsTime(), time.Now()
	if status.RetriedAt != nil {
		start = status.RetriedAt.AsTime()
	}
	if status.StartsAt != nil && status.StartsAt.AsTime().After(start) {
		start = status.StartsAt.AsTime()
	}
	if status.EndedAt != nil {
		end = status.EndedAt.AsTime()
	}
	return max(0, end.Sub(start))
}
