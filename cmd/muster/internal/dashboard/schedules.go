package dashboard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// timetable is the work that goes by the clock, or is held back by a limit.
type timetable struct {
	Schedules section[schedule] `json:"schedules"`
	// Next is the token of the next page of schedules.
	Next    string             `json:"next"`
	Delayed section[*workflow] `json:"delayed"`
	Limits  section[limit]     `json:"limits"`
}

// section is the first rows of a list. It may be missing, for the reason in Trouble, while the others are there.
type section[Row any] struct {
	Rows    []Row  `json:"rows"`
	More    bool   `json:"more"`
	Trouble string `json:"trouble"`
}

func newSection[Row any](rows []Row, more bool) section[Row] {
	return section[Row]{Rows: append([]Row{}, rows[:min(len(rows), pageSize)]...), More: more || len(rows) > pageSize}
}

type schedule struct {
	Name    string    `json:"name"`
	Cron    string    `json:"cron"`
	Zone    string    `json:"zone"`
	Summary string    `json:"summary"`
	Next    time.Time `json:"next,omitzero"`
	Paused  bool      `json:"paused"`
	Runs    int64     `json:"runs"`
	Last    *lastRun  `json:"last"`
	// Skipped is why the latest due time made no run, if it made none.
	Skipped string `json:"skipped"`
}

type lastRun struct {
	Workflow int64     `json:"workflow"`
	Due      time.Time `json:"due"`
	State    string    `json:"state"`
}

// limit is a rate if it has a window, which is in seconds.
type limit struct {
	Key     string  `json:"key"`
	Count   int32   `json:"count"`
	Window  float64 `json:"window"`
	Used    int64   `json:"used"`
	Waiting int64   `json:"waiting"`
}

func showTimetable(ctx context.Context, c call) (*timetable, error) {
	t := &timetable{}
	for _, add := range []func(context.Context, call) error{t.addSchedules, t.addDelayed, t.addLimits} {
		if err := add(ctx, c); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *timetable) addSchedules(ctx context.Context, c call) error {
	response, err := messages.Call(ctx, c, &messages.ListSchedulesRequest{PageSize: pageSize, PageToken: c.keyed("page")})
	var rows []schedule
	for _, s := range response.GetSchedules() {
		rows = append(rows, describeSchedule(s))
	}
	t.Schedules = newSection(rows, false)
	t.Next = key(response.GetNextPageToken())
	return t.Schedules.excuse(err)
}

// excuse turns the refusal of a server that is too old into the section's trouble.
func (s *section[Row]) excuse(err error) error {
	if !lacksMethod(err) {
		return err
	}
	s.Trouble = explain(err)
	return nil
}

func describeSchedule(from *messages.ScheduleStatus) schedule {
	s := schedule{
		Name: terminal.Text(from.Schedule.GetName()), Cron: cell(from.Schedule.GetCron()), Zone: cell(cmp.Or(from.Schedule.GetTimeZone(), "UTC")),
		Summary: cell(from.Summary), Paused: from.Paused, Runs: from.Runs,
	}
	if from.NextDueAt != nil {
		s.Next = from.NextDueAt.AsTime()
	}
	if run := from.LastRun; run != nil {
		s.Last = &lastRun{run.Workflow, run.DueAt.AsTime(), report.StateOfRun(run)}
	}
	if n := len(from.Skips); n > 0 && from.Skips[n-1].LastDueAt.AsTime().After(from.LastRun.GetDueAt().AsTime()) {
		s.Skipped = cell(from.Skips[n-1].Reason)
	}
	return s
}

// addDelayed looks at one page of the workflows that have not ended, and puts first those that start soonest.
func (t *timetable) addDelayed(ctx context.Context, c call) error {
	response, err := messages.Call(ctx, c, &messages.ListWorkflowsRequest{Live: true})
	var rows []*workflow
	now := c.now()
	for _, status := range response.GetWorkflows() {
		if w := describeWorkflow(status, now); w.StartsIn > 0 {
			rows = append(rows, w)
		}
	}
	slices.SortStableFunc(rows, func(a, b *workflow) int { return cmp.Compare(a.StartsIn, b.StartsIn) })
	t.Delayed = newSection(rows, response.GetNextPageToken() != "")
	return err
}

// addLimits puts first the limits for which the most jobs wait.
func (t *timetable) addLimits(ctx context.Context, c call) error {
	if c.stopped {
		t.Limits = section[limit]{Rows: []limit{}, Trouble: "only a running node counts the jobs under a limit"}
		return nil
	}
	response, err := messages.Call(ctx, c, &messages.ListLimitsRequest{})
	var rows []limit
	for _, l := range response.GetLimits() {
		rows = append(rows, limit{terminal.Text(l.Key), l.Count, l.Per.AsDuration().Seconds(), l.Used, l.Waiting})
	}
	slices.SortStableFunc(rows, func(a, b limit) int { return cmp.Compare(b.Waiting, a.Waiting) })
	t.Limits = newSection(rows, response.GetNextPageToken() != "")
	return t.Limits.excuse(err)
}
