package report

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

const timeLayout = "2006-01-02 15:04:05"

// table writes a row for each element as it comes, and says how many there were. With none it writes nothing.
func table[T any](out io.Writer, list iter.Seq2[T, error], header []string, row func(T) []string) (rows int, err error) {
	t := terminal.NewTable(out, header...)
	for element, err := range list {
		if err == nil {
			err = t.Row(row(element)...)
		}
		if rows++; err != nil {
			return rows, err
		}
	}
	if rows == 0 {
		return 0, nil
	}
	return rows, t.Flush()
}

// Each makes a list that is at hand look like one that is paged.
func Each[T any](list []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, element := range list {
			if !yield(element, nil) {
				return
			}
		}
	}
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// Workflows writes a table of workflows, and says how many there were.
func Workflows(out io.Writer, list iter.Seq2[*messages.WorkflowStatus, error]) (int, error) {
	header := []string{"ID", "NAME", "STATE", "SUCCEEDED", "FAILED", "RUNNING", "SUBMITTED", "TIME", "BY"}
	return table(out, list, header, func(w *messages.WorkflowStatus) []string {
		return []string{
			number(w.Id), w.Name, w.State.Word(), number(w.Counts.GetSucceeded()) + "/" + number(w.Counts.Total()),
			number(w.Counts.GetFailed()), number(w.Counts.GetRunning()),
			w.SubmittedAt.AsTime().Local().Format(timeLayout), units.FormatDuration(age(w)), w.Submitter,
		}
	})
}

// Workflow describes one workflow, read with its steps.
func Workflow(ctx context.Context, client messages.Client, out io.Writer, workflow *messages.GetWorkflowResponse) error {
	w := workflow.Status
	lines := []string{fmt.Sprintf("Workflow:   %d (%s)", w.Id, w.Name), "State:      " + w.State.Word()}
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
	lines = append(lines, "Progress:   "+Counts(w.Counts), "Submitted:  "+submitted, "Time:       "+units.FormatDuration(age(w)), "")
	if _, err := io.WriteString(out, asText(lines)); err != nil {
		return err
	}
	header := []string{"STEP", "STATE", "WAITING", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED", "SKIPPED", "REASON"}
	_, err := table(out, Each(workflow.Steps), header, func(step *messages.StepStatus) []string {
		c := step.Counts
		return []string{
			step.Name, step.State.Word(), number(c.GetWaiting()), number(c.GetRunning()), number(c.GetSucceeded()),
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

// Waits writes a table of what steps wait for, and says how many there were.
func Waits(out io.Writer, waits []*messages.Wait) (int, error) {
	return table(out, Each(waits), []string{"STEP", "WAITING", "WHY"}, func(wait *messages.Wait) []string {
		return []string{wait.Step, number(wait.Jobs), wait.Reason}
	})
}
