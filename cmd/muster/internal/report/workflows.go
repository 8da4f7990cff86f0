package report

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

const timeLayout = "2006-01-02 15:04:05"

// Workflows writes a table of workflows, and says how many there were.
func Workflows(out io.Writer, list iter.Seq2[*messages.WorkflowStatus, error]) (int, error) {
	header := []string{"ID", "NAME", "STATE", "SUCCEEDED", "FAILED", "RUNNING", "SUBMITTED", "TIME", "BY"}
	return table(out, list, header, func(w *messages.WorkflowStatus) []string {
		return []string{
			number(w.Id), w.Name, stateWithPause(w), number(w.Counts.GetSucceeded()) + "/" + number(w.Counts.Total()),
			number(w.Counts.GetFailed()), number(w.Counts.GetRunning()),
			w.SubmittedAt.AsTime().Local().Format(timeLayout), ageOrWait(w), submitterOf(w),
		}
	})
}

func stateWithPause(w *messages.WorkflowStatus) string {
	if w.Paused {
		return w.State.Word() + " (paused)"
	}
	return w.State.Word()
}

// Workflow describes one workflow, read with its steps.
func Workflow(ctx context.Context, client messages.Client, out io.Writer, workflow *messages.GetWorkflowResponse) error {
	w := workflow.Status
	lines := []string{fmt.Sprintf("Workflow:   %d (%s)", w.Id, w.Name), "State:      " + stateWithPause(w)}
	if w.State.Final() && w.EndedAt == nil {
		lines[1] += ", and its jobs are stopping"
	}
	if w.Reason != "" {
		lines = append(lines, "Reason:     "+w.Reason)
	}
	submitted := w.SubmittedAt.AsTime().Local().Format(timeLayout)
	if w.Submitter != "" {
		submitted += " by " + w.Submitter
	}
	if w.Schedule != "" {
		submitted += fmt.Sprintf(" by the schedule %q, due at %s", w.Schedule, w.DueAt.AsTime().Local().Format(timeLayout))
	}
	lines = append(lines, "Progress:   "+progress(w), "Submitted:  "+submitted)
	if parent := w.Parent; parent != nil {
		lines = append(lines, fmt.Sprintf("Parent:     job %d of step %q in workflow %d", parent.Index, parent.Step, parent.Workflow))
	}
	if w.Weight != 0 {
		lines = append(lines, fmt.Sprint("Weight:     ", w.Weight))
	}
	if w.StartsAt != nil {
		lines = append(lines, startLine(w))
	}
	lines = append(lines, "Time:       "+units.FormatDuration(age(w)))
	lines = append(lines, fetchingLines(workflow.Steps)...)
	for _, line := range noticeLines(w.Notices) {
		lines = append(lines, "Notice:     "+line)
	}
	if _, err := io.WriteString(out, asText(lines)+"\n"); err != nil {
		return err
	}
	header := []string{"STEP", "STATE", "WAITING", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED", "SKIPPED", "REASON"}
	_, err := table(out, Each(workflow.Steps), header, func(step *messages.StepStatus) []string {
		c := step.Counts
		succeeded := number(c.GetSucceeded())
		if step.Reused > 0 {
			succeeded += " (" + number(step.Reused) + " reused)"
		}
		return []string{
			step.Name, step.State.Word(), number(c.GetWaiting()), number(c.GetRunning()), succeeded,
			number(c.GetFailed()), number(c.GetCancelled()), number(c.GetSkipped()), terminal.Shorten(step.Reason, longestCell),
		}
	})
	if err != nil {
		return err
	}
	if _, err := io.WriteString(out, gangs(workflow.Steps)); err != nil {
		return err
	}
	failures, err := Failures(ctx, client, workflow)
	if err == nil && failures != "" {
		_, err = io.WriteString(out, "\n"+failures)
	}
	return err
}
