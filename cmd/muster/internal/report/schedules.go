package report

import (
	"fmt"
	"io"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// shownSkips is how many of a schedule's skips the text has. JSON has all that are kept.
const shownSkips = 3

// Schedules writes a table of schedules and then what they have lately skipped, and says how many there were.
func Schedules(out io.Writer, list iter.Seq2[*messages.ScheduleStatus, error]) (int, error) {
	var skipped []string
	header := []string{"NAME", "CRON", "ZONE", "NEXT", "LAST", "WORKFLOW", "WHAT"}
	rows, err := table(out, list, header, func(s *messages.ScheduleStatus) []string {
		zone := zoneOf(s.Schedule)
		for _, skip := range s.Skips[max(0, len(s.Skips)-shownSkips):] {
			skipped = append(skipped, fmt.Sprintf("%s skipped %s: %s", s.Schedule.Name, dueTimes(skip, zone), skip.Reason))
		}
		next, last, workflow := "paused", "-", "-"
		if !s.Paused {
			next = dueTime(s.NextDueAt, zone)
		}
		if run := s.LastRun; run != nil {
			last = dueTime(run.DueAt, zone)
			workflow = number(run.Workflow) + " " + StateOfRun(run)
		}
		return []string{s.Schedule.Name, s.Schedule.Cron, s.Schedule.TimeZone, next, last, workflow, terminal.Shorten(s.Summary, longestCell)}
	})
	if err == nil && len(skipped) > 0 {
		_, err = io.WriteString(out, "\n"+asText(skipped))
	}
	return rows, err
}

// submitterOf says who submitted a workflow, which may be a job or a schedule.
func submitterOf(w *messages.WorkflowStatus) string {
	if w.Parent != nil {
		return fmt.Sprint("workflow ", w.Parent.Workflow)
	}
	if w.Schedule != "" {
		return "schedule " + w.Schedule
	}
	return w.Submitter
}

// Outlook is "is paused", or says when the schedule runs next.
func Outlook(s *messages.ScheduleStatus) string {
	if s.Paused {
		return "is paused"
	}
	return "runs next at " + DueTime(s.Schedule, s.NextDueAt.AsTime())
}

// DueTime writes a time in a schedule's zone.
func DueTime(schedule *messages.Schedule, at time.Time) string {
	return dueTime(timestamppb.New(at), zoneOf(schedule))
}

// zoneOf gives UTC for a zone that only the server knows. Times are written with their zone, so they are still right.
func zoneOf(schedule *messages.Schedule) *time.Location {
	zone, err := time.LoadLocation(schedule.TimeZone)
	if err != nil {
		return time.UTC
	}
	return zone
}

func dueTime(at *timestamppb.Timestamp, zone *time.Location) string {
	return at.AsTime().In(zone).Format(timeLayout + " MST")
}

func dueTimes(skip *messages.ScheduleSkip, zone *time.Location) string {
	if skip.FirstDueAt.GetSeconds() == skip.LastDueAt.GetSeconds() {
		return dueTime(skip.FirstDueAt, zone)
	}
	return dueTime(skip.FirstDueAt, zone) + " to " + dueTime(skip.LastDueAt, zone)
}

// StateOfRun is the state of the workflow that a due time made, or "forgotten".
func StateOfRun(run *messages.ScheduledRun) string {
	if run.State == messages.State_STATE_UNSPECIFIED {
		return "forgotten"
	}
	return run.State.Word()
}

// ScheduleJSON is a schedule.
type ScheduleJSON struct {
	Name         string     `json:"name"`
	Cron         string     `json:"cron"`
	TimeZone     string     `json:"time_zone"`
	AllowOverlap bool       `json:"allow_overlap"`
	SkipMissed   bool       `json:"skip_missed"`
	Summary      string     `json:"summary"`
	Submitter    string     `json:"submitter"`
	DefinedAt    time.Time  `json:"defined_at"`
	Paused       bool       `json:"paused"`
	NextDueAt    time.Time  `json:"next_due_at,omitzero"`
	LastDueAt    time.Time  `json:"last_due_at,omitzero"`
	LastRun      *runJSON   `json:"last_run,omitzero"`
	Runs         int64      `json:"runs"`
	Skips        []skipJSON `json:"skips"`
}

type runJSON struct {
	Workflow int64     `json:"workflow"`
	DueAt    time.Time `json:"due_at"`
	State    string    `json:"state"`
}

type skipJSON struct {
	FirstDueAt time.Time `json:"first_due_at"`
	LastDueAt  time.Time `json:"last_due_at"`
	Reason     string    `json:"reason"`
}

// ShapeSchedule shapes a schedule.
func ShapeSchedule(s *messages.ScheduleStatus) ScheduleJSON {
	when := s.Schedule
	shaped := ScheduleJSON{
		Name: when.Name, Cron: when.Cron, TimeZone: when.TimeZone, AllowOverlap: when.AllowOverlap, SkipMissed: when.SkipMissed,
		Summary: s.Summary, Submitter: s.Submitter, DefinedAt: fromTimestamp(s.DefinedAt), Paused: s.Paused,
		NextDueAt: fromTimestamp(s.NextDueAt), LastDueAt: fromTimestamp(s.LastDueAt), Runs: s.Runs, Skips: []skipJSON{},
	}
	if run := s.LastRun; run != nil {
		shaped.LastRun = &runJSON{run.Workflow, fromTimestamp(run.DueAt), StateOfRun(run)}
	}
	for _, skip := range s.Skips {
		shaped.Skips = append(shaped.Skips, skipJSON{fromTimestamp(skip.FirstDueAt), fromTimestamp(skip.LastDueAt), skip.Reason})
	}
	return shaped
}
