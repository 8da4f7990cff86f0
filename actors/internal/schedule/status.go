package schedule

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/messages"
)

const (
	// grace is how late a due time may be found before it counts as missed. A change of leader takes less.
	grace = time.Minute
	// keptSkips is how many skips a status holds, and longestReason how many characters of each one's reason.
	keptSkips     = 10
	longestReason = 400
)

const missed = "missed while no server was leading"

// Define gives a schedule a definition. Its pause and its last due time stay. So does its next due time, unless the
// expression or the zone has changed.
func Define(status *messages.ScheduleStatus, definition *messages.Schedule, calendar *Calendar, now time.Time) {
	sameTimes := status.Schedule.GetCron() == definition.Cron && status.Schedule.GetTimeZone() == definition.TimeZone
	status.Schedule = definition
	status.DefinedAt = timestamppb.New(now)
	if !sameTimes && !status.Paused {
		startFrom(status, calendar, now)
	}
}

// Pause leaves a schedule with no next due time.
func Pause(status *messages.ScheduleStatus) {
	status.Paused = true
	status.NextDueAt = nil
}

// Unpause goes on from now, so the due times of the pause make no run.
func Unpause(status *messages.ScheduleStatus, calendar *Calendar, now time.Time) {
	status.Paused = false
	startFrom(status, calendar, now)
}

// startFrom sets the next due time. That is after the last one, even if the clock has gone back since.
func startFrom(status *messages.ScheduleStatus, calendar *Calendar, now time.Time) {
	if status.LastDueAt != nil {
		now = later(now, status.LastDueAt.AsTime())
	}
	status.NextDueAt = timestamppb.New(calendar.Next(now))
}

// IsDue reports whether the next due time has come.
func IsDue(status *messages.ScheduleStatus, now time.Time) bool {
	return status.GetNextDueAt() != nil && !now.Before(status.NextDueAt.AsTime())
}

// Advance takes a schedule that is due past now, and reports whether the latest due time, which is then its last, is to
// make a run. If so, the caller goes on with [Ran] or [Refused]. The other due times are noted as skipped.
func Advance(status *messages.ScheduleStatus, calendar *Calendar, now time.Time, lastRunGoing bool) (run bool) {
	first := status.NextDueAt.AsTime()
	due := calendar.latest(first, now)
	if due.After(first) {
		skip(status, first, calendar.latest(first, due.Add(-time.Second)), missed)
	}
	status.LastDueAt = timestamppb.New(due)
	status.NextDueAt = timestamppb.New(calendar.Next(due))
	switch {
	case status.Schedule.SkipMissed && now.Sub(due) > grace:
		skip(status, due, due, missed)
	case lastRunGoing && !status.Schedule.AllowOverlap:
		skip(status, due, due, fmt.Sprintf("the last run, workflow %d, was still going", status.LastRun.GetWorkflow()))
	default:
		return true
	}
	return false
}

// Ran notes the workflow that the last due time made.
func Ran(status *messages.ScheduleStatus, workflow int64) {
	status.LastRun = &messages.ScheduledRun{Workflow: workflow, DueAt: status.LastDueAt}
	status.Runs++
}

// Refused notes why the last due time's workflow was not let in.
func Refused(status *messages.ScheduleStatus, cause error) {
	due := status.LastDueAt.AsTime()
	skip(status, due, due, "refused: "+cause.Error())
}

// Halt pauses a schedule that is due, and whose expression or zone this server cannot read.
func Halt(status *messages.ScheduleStatus, cause error) {
	due := status.NextDueAt.AsTime()
	skip(status, due, due, "the leader paused it: "+cause.Error())
	Pause(status)
}

// skip notes due times that made no run. They join the latest skip if that has the same reason, and no run came between.
func skip(status *messages.ScheduleStatus, first, last time.Time, reason string) {
	reason = fmt.Sprintf("%.*s", longestReason, reason)
	if count := len(status.Skips); count > 0 {
		latest := status.Skips[count-1]
		ranSince := status.LastRun != nil && status.LastRun.DueAt.AsTime().After(latest.LastDueAt.AsTime())
		if latest.Reason == reason && !ranSince {
			latest.LastDueAt = timestamppb.New(last)
			return
		}
	}
	added := &messages.ScheduleSkip{FirstDueAt: timestamppb.New(first), LastDueAt: timestamppb.New(last), Reason: reason}
	status.Skips = append(status.Skips[max(0, len(status.Skips)+1-keptSkips):], added)
}
