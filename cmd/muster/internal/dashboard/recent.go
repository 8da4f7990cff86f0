package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/messages"
)

const maxRunning = 10_000

// recent gathers the latest attempts of workflows.
type recent struct {
	// asked is a time before the first read. After it, a worker may have started jobs that are not listed here.
	asked    time.Time
	attempts []timeline.Attempt
	// since is the time before which attempts were left out, so that a worker would look idle when it was not.
	since time.Time
	// crowded says that running jobs were left out.
	crowded bool
}

func (r *recent) leaveOutBefore(t time.Time) {
	if t.After(r.since) {
		r.since = t
	}
}

// add takes a workflow's running jobs, and the latest of those that have finished, up to limit.
func (r *recent) add(ctx context.Context, client messages.Client, status *messages.WorkflowStatus, limit int) error {
	listing := &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: status.Id}}
	large := status.Counts.Total() > int64(limit)
	if large {
		listing.States = []messages.State{messages.State_STATE_RUNNING}
	}
	var jobs []*messages.Job
	for job, err := range pages.Jobs(ctx, client, listing) {
		if err != nil {
			return err
		}
		if len(jobs) == maxRunning {
			r.crowded = true
			break
		}
		jobs = append(jobs, job)
	}
	if large {
		// Read second, so that a job that finishes meanwhile is seen twice rather than never.
		finished, all, err := lastFinished(ctx, client, status, limit)
		if err != nil {
			return err
		}
		if !all {
			r.leaveOutBefore(firstEnd(finished))
		}
		jobs = append(jobs, finished...)
	}
	r.addJobs(status, jobs)
	return nil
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
			attempt.Link = links[i]
			r.attempts = append(r.attempts, attempt)
		}
	}
}

func firstEnd(jobs []*messages.Job) (first time.Time) {
	for _, job := range jobs {
		if n := len(job.Attempts); n > 0 && job.Attempts[n-1].EndedUnixNano != 0 {
			if end := time.Unix(0, job.Attempts[n-1].EndedUnixNano); first.IsZero() || end.Before(first) {
				first = end
			}
		}
	}
	return first
}

// lastFinished gives the latest jobs to finish, up to limit, and whether there are no others. A watch starts from a
// version, so it guesses how many versions hold that many jobs, and goes further back if they hold far fewer.
func lastFinished(ctx context.Context, client messages.Client, status *messages.WorkflowStatus, limit int) (jobs []*messages.Job, all bool, err error) {
	finished := status.Counts.GetSucceeded() + status.Counts.GetFailed()
	for back := 1 + status.Version*int64(limit)/max(finished, 1); ; back *= 4 {
		request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: status.Id}, WithJobs: true, AfterVersion: max(0, status.Version-back)}
		jobs, all = nil, request.AfterVersion == 0
		err := messages.Stream(ctx, client, request, func(response *messages.WatchResponse) error {
			jobs = append(jobs, response.Jobs...)
			if len(jobs) > limit {
				jobs, all = jobs[len(jobs)-limit:], false
			}
			if response.Version >= min(status.Version, response.Status.GetVersion()) {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			return nil, false, err
		}
		if request.AfterVersion == 0 || len(jobs) > limit/2 {
			return jobs, all, nil
		}
	}
}
