package dashboard

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/messages"
)

const (
	// timelineJobs is how many finished jobs of a workflow a timeline reaches back.
	timelineJobs = 2000
	// timelineWorkflows is how many workflows the pool's timeline shows.
	timelineWorkflows = 10
)

type drawing struct {
	// SVG is empty if nothing has run.
	SVG string `json:"svg"`
	// Since is set if earlier attempts are left out.
	Since time.Time `json:"since,omitzero"`
	// Crowded says that some of what is running now is left out.
	Crowded bool `json:"crowded"`
}

func workflowTimeline(ctx context.Context, c call) (*drawing, error) {
	response, err := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: c.ref()})
	if err != nil {
		return nil, err
	}
	r := recent{asked: c.now()}
	if err := r.add(ctx, c, response.Status, timelineJobs); err != nil {
		return nil, err
	}
	return r.draw(ctx, c, response.Status.EndedAt == nil)
}

func poolTimeline(ctx context.Context, c call) (*drawing, error) {
	statuses, _, err := liveFirst(ctx, c, "")
	if err != nil {
		return nil, err
	}
	now := c.now()
	lastActive := func(status *messages.WorkflowStatus) time.Time {
		switch {
		case status.EndedAt != nil:
			return status.EndedAt.AsTime()
		case status.Counts.GetWaiting() == status.Counts.Total():
			return time.Time{} // It has at most lost attempts to show, so it sorts last.
		}
		return now
	}
	slices.SortStableFunc(statuses, func(a, b *messages.WorkflowStatus) int { return lastActive(b).Compare(lastActive(a)) })
	r := recent{asked: now}
	for i, status := range statuses {
		switch {
		case lastActive(status).Before(r.since):
		case i < timelineWorkflows:
			if err := r.add(ctx, c, status, timelineJobs); err != nil {
				return nil, err
			}
		case lastActive(status).Equal(now):
			r.crowded = true
		default:
			r.leaveOutBefore(lastActive(status))
		}
	}
	return r.draw(ctx, c, slices.ContainsFunc(statuses, func(s *messages.WorkflowStatus) bool { return s.EndedAt == nil }))
}

// draw runs the axis up to the present, and gives idle workers their rows, while the work is live.
func (r *recent) draw(ctx context.Context, c call, live bool) (*drawing, error) {
	if len(r.attempts) == 0 {
		return &drawing{}, nil
	}
	d := &drawing{Since: r.since, Crowded: r.crowded}
	options := timeline.Options{From: r.since, Clock: time.Local, Width: int(c.number("width")), Embedded: true}
	first, last := r.attempts[0].Start, r.attempts[0].Start
	for _, attempt := range r.attempts {
		first = slices.MinFunc([]time.Time{first, attempt.Start}, time.Time.Compare)
		last = slices.MaxFunc([]time.Time{last, attempt.Start, attempt.End}, time.Time.Compare)
	}
	if live && !c.stopped {
		// The cluster's clock may be ahead of this machine's.
		last = slices.MaxFunc([]time.Time{last, r.asked}, time.Time.Compare)
		for w, err := range pages.Workers(ctx, c) {
			if err != nil {
				return nil, err
			}
			if w.State != messages.WorkerState_WORKER_STATE_OFFLINE {
				options.Workers = append(options.Workers, w.Info.GetName())
			}
		}
	}
	options.To = last
	if span := time.Duration(c.number("span")) * time.Second; span > 0 && last.Add(-span).After(first) && last.Add(-span).After(r.since) {
		options.From, d.Since = last.Add(-span), time.Time{}
	}
	var svg strings.Builder
	err := timeline.Draw(&svg, r.attempts, options)
	d.SVG = svg.String()
	return d, err
}
