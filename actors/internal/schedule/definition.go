package schedule

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// A name starts with a letter because it is also the default name of the runs, and a number would be taken for an id. It
// is short enough to leave room for the due time in a run's key.
var validName = regexp.MustCompile(`^[A-Za-z][\w.:/@-]{0,127}$`)

// Check gives a schedule in the form in which it is stored and compared, and its due times.
func Check(given *messages.Schedule) (*messages.Schedule, *Calendar, error) {
	if !validName.MatchString(given.GetName()) {
		return nil, nil, invalid("%.130q cannot name a schedule; start with a letter, and use up to 128 letters, digits and any of _ . : / @ -", given.GetName())
	}
	calendar, err := Parse(given.Cron, given.TimeZone)
	if err != nil {
		return nil, nil, err
	}
	normal := proto.CloneOf(given)
	normal.Cron = strings.Join(strings.Fields(given.Cron), " ")
	normal.TimeZone = cmp.Or(given.TimeZone, "UTC")
	return normal, calendar, nil
}

// CheckWorkflow refuses what only makes sense for a workflow that is submitted once.
func CheckWorkflow(workflow *messages.Workflow) error {
	switch size := proto.Size(workflow); {
	case len(workflow.GetAfter()) > 0:
		return invalid("a scheduled workflow cannot be after another; make them steps of one workflow")
	case workflow.GetUpdates() != 0:
		return invalid("a scheduled workflow cannot update another")
	case workflow.GetStartAt() != nil:
		return invalid("a scheduled workflow starts at its due times, so it cannot have a start time of its own")
	case slices.ContainsFunc(workflow.GetSteps(), hasUpload):
		return invalid("a scheduled workflow cannot use an upload, which serves one workflow only; give the items as values")
	case workflow.GetStagedFiles().GetUpload() != nil:
		return invalid("a scheduled workflow cannot use an upload, which serves one workflow only; give its staged files as values")
	case proto.Size(workflow.GetStagedFiles()) > messages.MaxScheduledBytes/2 && size > messages.MaxScheduledBytes:
		return invalid("the list of its staged files takes the workflow over the limit of %d MiB for a schedule; pack them into an archive",
			messages.MaxScheduledBytes>>20)
	case size > messages.MaxScheduledBytes:
		return invalid("the workflow takes %.1f MiB with its items, over the limit of %d MiB for a schedule; "+
			"let a first step print the items, and take them from that step", float64(size)/(1<<20), messages.MaxScheduledBytes>>20)
	}
	return nil
}

func hasUpload(step *messages.Step) bool {
	return slices.ContainsFunc(step.GetEach().GetSources(), func(source *messages.Source) bool { return source.GetUpload() != nil })
}

// Summary says in one line what a valid workflow runs.
func Summary(workflow *messages.Workflow) string {
	const longest = 200
	step := workflow.Steps[0]
	what := cmp.Or(step.Function, step.Shell, step.Bash, strings.Join(step.Run, " "), step.Name)
	if len(workflow.Steps) > 1 {
		return fmt.Sprintf("%d steps, the first: %.*s", len(workflow.Steps), longest, what)
	}
	return fmt.Sprintf("%.*s", longest, what)
}

// Key is the idempotency key of the run for a due time.
func Key(name string, due time.Time) string {
	return fmt.Sprintf("schedule/%s/%s", name, due.UTC().Format(time.RFC3339))
}
