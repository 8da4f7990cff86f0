package submission

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// Schedule has the workflow submitted at each of a schedule's due times.
func (s *Submission) Schedule(ctx context.Context, client messages.Client, when *messages.Schedule, replace bool) (*messages.PutScheduleResponse, error) {
	if err := s.sendFiles(ctx, client); err != nil {
		return nil, err
	}
	request := &messages.PutScheduleRequest{Schedule: when, Workflow: s.AsSubmitted(), Submitter: target.Submitter(), Replace: replace}
	response, err := messages.Call(ctx, client, request)
	if messages.CodeOf(err) != messages.Refusal_CODE_CONFLICT {
		return response, s.locate(err)
	}
	// A server that lacks a feature is a conflict too, and --replace would not help with that.
	if !replace && isScheduled(ctx, client, when.Name) {
		err = fmt.Errorf("%w\nGive this one another name, or add --replace", err)
	}
	return nil, exit.Usage.Wrap(err)
}

func isScheduled(ctx context.Context, client messages.Client, name string) bool {
	for status, err := range pages.Schedules(ctx, client) {
		if err == nil && status.Schedule.Name == name {
			return true
		}
	}
	return false
}

// ReadOnce names what a schedule will not read again, as the start of a sentence. It is empty if there is nothing.
func (s *Submission) ReadOnce() string {
	hasItems := slices.ContainsFunc(s.Workflow.Steps, func(step *messages.Step) bool { return len(step.Each.GetSources()) > 0 })
	switch {
	case s.Workflow.Stage:
		return "its work and the files that go with it were"
	case s.file != nil && hasItems:
		return "the workflow file and its items were"
	case s.file != nil:
		return "the workflow file was"
	case hasItems:
		return "its items were"
	}
	return ""
}
