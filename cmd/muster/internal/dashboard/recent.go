package dashboard

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/messages"
)

const maxRunning = 10_000

// recent gathers the latest attempts of workflows, up to the end of a window.
type recent struct {
	window
	// asked is a time before the first read. After it, a worker may have started jobs that are not listed here.
	asked    time.Time
	attempts []timeline.Attempt
	// since is the time before which attempts were left out, so that a worker would look idle when it was not.
	since time.Time
	// crowded says that running jobs were left out.
	crowded bool
	// partial says that jobs which finished long after the window were left out, though some may have started in it.
	partial bool
	// live says that a workflow is in progress. lastEnd is when the last of the others ended, for a window in the past.
	live    bool
	lastEnd time.Time
}

// noteEnd keeps how far time goes on after the window, whether or not the workflow is drawn.
func (r *recent) noteEnd(status *messages.WorkflowStatus) {
	if status.EndedAt == nil {
		r.live = true
	} else if end := status.EndedAt.AsTime(); !r.to.IsZero() && end.After(r.lastEnd) {
		r.lastEnd = end
	}
}

func (r *recent) leaveOutBefore(t time.Time) {
	if t.After(r.since) {
		r.since = t
	}
}

// add takes a small workflow whole. Of a larger one it takes the jobs that run, those that wait after a loss, and up to limit
// of those that have finished.
func (r *recent) add(ctx context.Context, client messages.Client, status *messages.WorkflowStatus, limit int) error {
	r.noteEnd(status)
	ref := &messages.WorkflowRef{Id: status.Id}
	if status.Counts.Total() <= int64(limit) {
		jobs, _, err := firstJobs(ctx, client, &messages.ListJobsRequest{Workflow: ref}, maxRunning)
		r.addJobs(status, jobs)
		return err
	}
	var lost, running []*messages.Job
	if status.EndedAt == nil {
		var err error
		var more bool
		// A server that ignores Lost gives the first jobs that wait, among which the lost ones mostly are.
		lost, _, err = firstJobs(ctx, client, &messages.ListJobsRequest{Workflow: ref, States: []messages.State{messages.State_STATE_WAITING}, Lost: true}, limit)
		if err != nil {
			return err
		}
		running, more, err = firstJobs(ctx, client, &messages.ListJobsRequest{Workflow: ref, States: []messages.State{messages.State_STATE_RUNNING}}, maxRunning)
		if err != nil {
			return err
		}
		r.crowded = r.crowded || more
	}
	// These are read last, so that a job that finishes meanwhile is seen twice rather than never.
	finished, err := finishes{client, status}.around(ctx, r.to, limit)
	if err != nil {
		return err
	}
	if finished.moreBefore {
		r.leaveOutBefore(firstEnd(finished.before))
	}
	r.partial = r.partial || finished.moreAfter
	r.addJobs(status, slices.Concat(lost, running, finished.before, finished.after))
	return nil
}

func firstJobs(ctx context.Context, client messages.Client, request *messages.ListJobsRequest, limit int) (jobs []*messages.Job, more bool, err error) {
	for job, err := range pages.Jobs(ctx, client, request) {
		if err != nil || len(jobs) == limit {
			return jobs, true, err
		}
		jobs = append(jobs, job)
	}
	return jobs, false, nil
}

// addJobs takes the last mention of each job.
func (r *recent) addJobs(status *messages.WorkflowStatus, jobs []*messages.Job) {
	links, last := make([]string, len(jobs)), make(map[string]int, len(jobs))
	for i, job := range jobs {
		links[i] = fmt.Sprintf("%s/job?step=%s&index=%d", workflowLink(status.Id), url.QueryEscape(key(job.Step)), job.Index)
		last[links[i]] = i
	}
	for i, job := range jobs {
		if last[links[i]] != i {
			continue
		}
		for _, attempt := range timeline.Attempts(job) {
			attempt.Link = fmt.Sprintf("%s&attempt=%d", links[i], attempt.Number)
			r.attempts = append(r.attempts, attempt)
		}
	}
}
