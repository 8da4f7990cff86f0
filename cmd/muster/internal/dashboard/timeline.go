package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/messages"
)

const (
	// timelineJobs is how many finished jobs of a workflow a timeline reaches back.
	timelineJobs = 2000
	// timelineWorkflows is how many workflows the pool's timeline shows, and how many more of which nothing runs now.
	timelineWorkflows = 10
	// They are chosen from so many of those in progress, and as many of the others, among the newest maxPassed.
	timelineCandidates = 1000
	maxPassed          = 20_000
)

type drawing struct {
	// SVG is empty if nothing has run.
	SVG string `json:"svg"`
	// From and To bound the axis, and Latest is the furthest that it can go. They are in Unix milliseconds.
	From   int64 `json:"from"`
	To     int64 `json:"to"`
	Latest int64 `json:"latest"`
	// Earlier says that there may be attempts before the axis.
	Earlier bool `json:"earlier"`
	// Since is set if the axis starts later than was asked, because earlier attempts are left out.
	Since time.Time `json:"since,omitzero"`
	// Crowded says that some of the work in progress is left out.
	Crowded bool `json:"crowded"`
	// Partial says that attempts which ended long after the axis are left out.
	Partial bool `json:"partial"`
	// Workers names those that were asked for, unless that is all.
	Workers string `json:"workers"`
}

func workflowTimeline(ctx context.Context, c call) (*drawing, error) {
	response, err := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: c.ref()})
	if err != nil {
		return nil, err
	}
	r := recent{window: windowOf(c), asked: c.now()}
	if err := r.add(ctx, c, response.Status, timelineJobs); err != nil {
		return nil, err
	}
	return r.draw(ctx, c, workflowLink(c.id)+"/timeline")
}

func poolTimeline(ctx context.Context, c call) (*drawing, error) {
	r := recent{window: windowOf(c), asked: c.now()}
	statuses, err := r.candidates(ctx, c)
	if err != nil {
		return nil, err
	}
	var standing, others []*messages.WorkflowStatus
	for _, status := range statuses {
		if status.EndedAt == nil && status.Counts.GetRunning() == 0 {
			standing = append(standing, status)
		} else {
			others = append(others, status)
		}
	}
	if err := r.addStanding(ctx, c, standing); err != nil {
		return nil, err
	}
	if err := r.addLatest(ctx, c, others); err != nil {
		return nil, err
	}
	return r.draw(ctx, c, "#/timeline")
}

// candidates lists workflows that had been submitted by the window's end.
func (r *recent) candidates(ctx context.Context, c call) ([]*messages.WorkflowStatus, error) {
	var statuses []*messages.WorkflowStatus
	listed := map[int64]bool{}
	for _, live := range []bool{true, false} {
		taken, passed := 0, 0
		for status, err := range pages.Workflows(ctx, c, live) {
			if err != nil {
				return nil, err
			}
			r.noteEnd(status)
			passed++
			if r.to.IsZero() || !status.SubmittedAt.AsTime().After(r.to) {
				taken++
				if !listed[status.Id] {
					statuses = append(statuses, status)
				}
				listed[status.Id] = true
			}
			if taken == timelineCandidates || passed == maxPassed {
				break
			}
		}
	}
	return statuses, nil
}

// addStanding takes workflows in progress of which nothing runs. One that has lost its only worker has the same counts as
// one that has yet to start, but has been through more versions.
func (r *recent) addStanding(ctx context.Context, c call, statuses []*messages.WorkflowStatus) error {
	slices.SortStableFunc(statuses, func(a, b *messages.WorkflowStatus) int { return cmp.Compare(b.Version, a.Version) })
	for i, status := range statuses {
		if i == timelineWorkflows {
			r.crowded = r.crowded || status.Version > statuses[len(statuses)-1].Version || status.Counts.GetWaiting() < status.Counts.Total()
			break
		}
		if err := r.add(ctx, c, status, timelineJobs); err != nil {
			return err
		}
	}
	return nil
}

// addLatest takes the workflows that were last active in the window.
func (r *recent) addLatest(ctx context.Context, c call, statuses []*messages.WorkflowStatus) error {
	end := cmp.Or(r.to, r.asked)
	lastActive := func(status *messages.WorkflowStatus) time.Time {
		if status.EndedAt != nil && status.EndedAt.AsTime().Before(end) {
			return status.EndedAt.AsTime()
		}
		return end
	}
	slices.SortStableFunc(statuses, func(a, b *messages.WorkflowStatus) int { return lastActive(b).Compare(lastActive(a)) })
	for i, status := range statuses {
		switch {
		case lastActive(status).Before(r.since):
		case i < timelineWorkflows:
			if err := r.add(ctx, c, status, timelineJobs); err != nil {
				return err
			}
		case lastActive(status).Equal(end):
			r.crowded = true
		default:
			r.leaveOutBefore(lastActive(status))
		}
	}
	return nil
}

// draw runs the axis up to the present, and gives idle workers their rows, while the work is live. view is the page's address.
func (r *recent) draw(ctx context.Context, c call, view string) (*drawing, error) {
	if len(r.attempts) == 0 && r.to.IsZero() {
		return &drawing{}, nil
	}
	live := r.live && !c.stopped
	d := r.frame(live)
	options := timeline.Options{
		From: time.UnixMilli(d.From), To: time.UnixMilli(d.To), Clock: pageClock(c), Width: int(c.number("width")), Embedded: true,
	}
	if r.first != "" {
		d.Workers = terminal.Text(strings.Join(slices.Compact([]string{r.first, r.last}), " to "))
		options.Workers = []string{r.first, r.last}
		options.Tall = r.first == r.last
	}
	if !options.Tall {
		options.RowLink = func(first, last string) string { return workersLink(c, view, first, last) }
	}
	if live && r.to.IsZero() {
		for w, err := range pages.Workers(ctx, c) {
			if err != nil {
				return nil, err
			}
			present := w.State != messages.WorkerState_WORKER_STATE_OFFLINE || w.OfflineAt.AsTime().After(options.From)
			if present && r.hasWorker(w.Info.GetName()) {
				options.Workers = append(options.Workers, w.Info.GetName())
			}
		}
	}
	var svg strings.Builder
	err := timeline.Draw(&svg, slices.DeleteFunc(r.attempts, func(a timeline.Attempt) bool { return !r.hasWorker(a.Worker) }), options)
	d.SVG = svg.String()
	return d, err
}

// frame gives a drawing its times. It shows no time for which attempts were left out.
func (r *recent) frame(live bool) *drawing {
	latest := r.lastEnd
	if live {
		latest = r.asked
	}
	first := cmp.Or(r.to, r.asked)
	for i, attempt := range r.attempts {
		if attempt.Start.Before(first) || i == 0 && r.to.IsZero() {
			first = attempt.Start
		}
		// The cluster's clock may be ahead of this machine's.
		latest = slices.MaxFunc([]time.Time{latest, attempt.Start, attempt.End}, time.Time.Compare)
	}
	to := latest
	if !r.to.IsZero() && (latest.IsZero() || r.to.Before(latest)) {
		to = r.to
	}
	d := &drawing{Crowded: r.crowded, Partial: r.partial}
	from := first
	if r.span > 0 && (!r.to.IsZero() || to.Add(-r.span).After(first)) {
		from = to.Add(-r.span)
	}
	if !r.since.IsZero() && (r.span == 0 || r.since.After(to.Add(-r.span))) {
		from, d.Since = r.since, r.since
	}
	d.Earlier = !r.since.IsZero() || first.Before(from)
	// Ends are rounded up, so that the last attempt is within the axis.
	d.From, d.To, d.Latest = from.UnixMilli(), to.Add(time.Millisecond-1).UnixMilli(), latest.Add(time.Millisecond-1).UnixMilli()
	return d
}
