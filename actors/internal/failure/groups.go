package failure

import (
	"cmp"
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	mostGroups   = 16
	mostExamples = 3
	otherCauses  = "other causes"
)

// Cause is why a job failed. If it has no Pattern, it is grouped only with causes that have the same Message.
type Cause struct{ Message, Pattern string }

// OfRecord gives the cause under which a failed job was counted. An earlier release did not store the pattern, so its failures
// are alike only if their messages are.
func OfRecord(job *wire.JobRecord) Cause {
	if len(job.Attempts) == 0 {
		return Cause{Message: job.Error}
	}
	last := job.Attempts[len(job.Attempts)-1]
	if job.FailurePattern == "" && last.ExitCode == nil {
		return Cause{Message: job.Error}
	}
	result := &wire.Result{Outcome: last.Outcome, Error: job.Error, ExitCode: last.ExitCode, StderrTail: last.StderrTail}
	return Cause{Message: Message(result), Pattern: job.FailurePattern}
}

// Count adds the job with this index to the group of its cause. A group shows a real message for as long as all its jobs
// have the same one, and their pattern from then on.
func Count(groups []*messages.FailureGroup, cause Cause, index int64) []*messages.FailureGroup {
	cause.Pattern = cmp.Or(cause.Pattern, cause.Message)
	isLike := func(g *messages.FailureGroup) bool {
		return g.Cause == cause.Message || cmp.Or(g.Pattern, g.Cause) == cause.Pattern
	}
	if len(groups) >= mostGroups && !slices.ContainsFunc(groups, isLike) {
		cause = Cause{otherCauses, otherCauses}
	}
	at := slices.IndexFunc(groups, isLike)
	if at < 0 {
		at = len(groups)
		groups = append(groups, &messages.FailureGroup{Cause: cause.Message})
		if cause.Pattern != cause.Message {
			groups[at].Pattern = cause.Pattern
		}
	}
	group := groups[at]
	if group.Cause != cause.Message {
		group.Cause = cause.Pattern
		group.Pattern = ""
	}
	group.Count++
	if len(group.Examples) < mostExamples {
		group.Examples = append(group.Examples, index)
	}
	return groups
}
