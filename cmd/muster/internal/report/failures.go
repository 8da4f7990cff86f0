package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	mostGroups  = 10
	tailLines   = 5
	longestLine = 200
)

// Failures describes the failed jobs of a workflow, read with its steps, by cause. The commonest comes
// first, and each has an example. The text is whole lines, or empty.
func Failures(ctx context.Context, client messages.Client, workflow *messages.GetWorkflowResponse) (string, error) {
	groups := commonestFirst(workflow)
	var lines []string
	for _, group := range groups[:min(len(groups), mostGroups)] {
		jobs := terminal.Count(group.Count, "job")
		if len(workflow.Steps) > 1 {
			jobs += " of step " + group.step
		}
		lines = append(lines, fmt.Sprintf("%s failed: %s", jobs, group.Cause))
		if len(group.Examples) == 0 {
			continue
		}
		job, err := pages.Job(ctx, client, workflow.Status.Id, group.step, slices.Min(group.Examples))
		if err != nil {
			return "", err
		}
		lines = append(lines, example(job, group.FailureGroup)...)
	}
	if more := len(groups) - mostGroups; more > 0 {
		lines = append(lines, "and "+terminal.Count(int64(more), "rarer cause"))
	}
	return asText(lines), nil
}

type stepGroup struct {
	step string
	*messages.FailureGroup
}

func commonestFirst(workflow *messages.GetWorkflowResponse) (groups []stepGroup) {
	for _, step := range workflow.Steps {
		for _, group := range step.Failures {
			groups = append(groups, stepGroup{step.Name, group})
		}
	}
	slices.SortStableFunc(groups, func(a, b stepGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

func example(job *messages.Job, group *messages.FailureGroup) []string {
	heading := fmt.Sprintf("job %d", job.Index)
	if group.Count > 1 {
		heading = "such as " + heading
	}
	if len(job.Params) > 0 {
		heading += ": " + item(job)
	}
	if len(job.Attempts) > 1 {
		heading += fmt.Sprintf(" (%d attempts)", Tries(job))
	}
	var lines []string
	if heading != "job 1" { // Leave out a bare "job 1", which would add nothing for a step of one job.
		lines = append(lines, "  "+heading)
	}
	if !strings.Contains(group.Cause, job.Error) {
		lines = append(lines, "    "+terminal.Shorten(job.Error, longestLine))
	}
	lines = append(lines, explainClosedPipe(output.LastAttempt(job))...)
	var tail []string
	for line := range strings.Lines(output.LastAttempt(job).GetStderrTail()) {
		line = strings.TrimRight(line, " \r\n")
		if line != "" {
			tail = append(tail, "    | "+terminal.Shorten(strings.ReplaceAll(line, "\t", "    "), longestLine))
		}
	}
	return append(lines, tail[max(0, len(tail)-tailLines):]...)
}

func asText(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(terminal.Text(line) + "\n")
	}
	return text.String()
}
