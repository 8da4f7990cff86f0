package submission

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/starttime"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// startFlags are --start-in and --start-at. Each is nil unless it was given.
type startFlags struct {
	in *durationpb.Duration
	at *starttime.Time
}

func (f *startFlags) register(flags *pflag.FlagSet) {
	flagtypes.Define(flags, "start-in", "", "start no job until `DURATION` has passed", flagtypes.Duration, flagtypes.Into(&f.in))
	parse := func(text string) (starttime.Time, error) { return starttime.Parse(text, time.Now()) }
	flagtypes.Define(flags, "start-at", "", "start no job before `TIME`, as in 03:00 or '2030-12-31 03:00'", parse, flagtypes.IntoOptional(&f.at))
}

// setStart lets either flag replace whatever start a file gives.
func (s *Submission) setStart(f startFlags) error {
	switch {
	case f.in != nil && f.at != nil:
		return errors.New("--start-in and --start-at each say when to start; give only one")
	case f.in != nil:
		s.Workflow.StartIn = f.in
		s.Workflow.StartAt = nil
	case f.at != nil:
		s.Workflow.StartIn = nil
		s.Workflow.StartAt = timestamppb.New(f.at.At)
		s.startAt = *f.at
	case s.file != nil:
		s.startAt = s.file.StartAt
	}
	if s.Workflow.StartIn.AsDuration() == 0 {
		s.Workflow.StartIn = nil
	}
	return nil
}

// KeepStartOf makes a time of day mean the day that it meant for the workflow that ref names, if there is one. Otherwise
// the same command, repeated after that time, would ask for the next day.
func (s *Submission) KeepStartOf(ctx context.Context, client messages.Client, ref *messages.WorkflowRef) error {
	if !s.startAt.IsTimeOfDay() {
		return nil
	}
	earlier, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: ref})
	if messages.CodeOf(err) == messages.Refusal_CODE_NOT_FOUND {
		return nil
	} else if err != nil {
		return err
	}
	if start := earlier.Status.StartsAt; start != nil && s.startAt.CouldHaveMeant(start.AsTime()) {
		s.Workflow.StartAt = start
	}
	return nil
}

// SayStart tells when the workflow that the submit gave starts, if it is delayed.
func (s *Submission) SayStart(ctx context.Context, client messages.Client, console *terminal.Console, response *messages.SubmitResponse) {
	if s.Workflow.StartIn == nil && s.Workflow.StartAt == nil {
		return
	}
	stored, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: response.Id}})
	switch status := stored.GetStatus(); {
	case err != nil:
		// The workflow is stored, so this must not look like a failure of the submit.
		console.Say("cannot look up when it starts: %v", err)
	case response.Existing && status.EndedAt == nil:
		SayStartIfAhead(console, status)
	case !response.Existing:
		sayStart(console, status.StartsAt.AsTime(), status.SubmittedAt.AsTime())
	}
}

// SayPlannedStart tells how a start time was understood, for a command that submits nothing.
func (s *Submission) SayPlannedStart(console *terminal.Console) {
	if s.Workflow.StartAt != nil {
		sayStart(console, s.Workflow.StartAt.AsTime(), time.Now())
	}
}

// SayStartIfAhead tells when an earlier workflow starts, if that has yet to come.
func SayStartIfAhead(console *terminal.Console, status *messages.WorkflowStatus) {
	if now := time.Now(); status.StartsAt != nil && status.StartsAt.AsTime().After(now) {
		sayStart(console, status.StartsAt.AsTime(), now)
	}
}

func sayStart(console *terminal.Console, start, now time.Time) {
	if start.After(now) {
		console.Say("it starts at %s, in %s", starttime.Format(start), units.FormatDuration(start.Sub(now)))
	} else {
		console.Say("%s has passed, so it starts at once", starttime.Format(start))
	}
}
