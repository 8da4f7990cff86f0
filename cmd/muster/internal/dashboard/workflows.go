package dashboard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// pageSize is the most rows in a table.
const pageSize = 50

type counts struct {
	Waiting   int64 `json:"waiting"`
	Running   int64 `json:"running"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Skipped   int64 `json:"skipped"`
}

func (c counts) plus(more *messages.Counts) counts {
	return counts{
		c.Waiting + more.GetWaiting(), c.Running + more.GetRunning(), c.Succeeded + more.GetSucceeded(),
		c.Failed + more.GetFailed(), c.Cancelled + more.GetCancelled(), c.Skipped + more.GetSkipped(),
	}
}

// workflow is a workflow's headline. Durations are in seconds, and zero is a rate or a time left that is not known.
type workflow struct {
	ID        int64     `json:"id"`
	Name      string    `json:"name"`
	State     string    `json:"state"`
	Reason    string    `json:"reason"`
	Submitter string    `json:"submitter"`
	Submitted time.Time `json:"submitted"`
	Ended     bool      `json:"ended"`
	Counts    counts    `json:"counts"`
	Elapsed   float64   `json:"elapsed"`
	Rate      float64   `json:"rate"`
	Left      float64   `json:"left"`
	// StartsIn is zero unless it waits for its start time.
	StartsIn float64 `json:"startsIn,omitzero"`
}

func (a *api) headline(c call, status *messages.WorkflowStatus) *workflow {
	w := &workflow{
		ID: status.Id, Name: terminal.Text(status.Name), State: status.State.Word(), Reason: terminal.Lines(status.Reason),
		Submitter: terminal.Text(status.Submitter), Submitted: status.SubmittedAt.AsTime(), Ended: status.EndedAt != nil,
		Counts: counts{}.plus(status.Counts),
	}
	if c.stopped && !w.Ended {
		return w
	}
	now := sample{time.Now(), w.Counts.Succeeded + w.Counts.Failed}
	if w.Ended {
		now.at = status.EndedAt.AsTime()
	}
	since := cmp.Or(status.RetriedAt, status.SubmittedAt).AsTime()
	if status.StartsAt != nil && status.StartsAt.AsTime().After(since) {
		since = status.StartsAt.AsTime()
	}
	w.Elapsed = max(0, now.at.Sub(since).Seconds())
	if status.StartsAt != nil && !w.Ended {
		w.StartsIn = max(0, since.Sub(now.at).Seconds())
	}
	// After a retry the counts include jobs from before it, so no mean rate can be computed from them.
	if status.RetriedAt == nil && w.Elapsed > 0 {
		w.Rate = float64(now.finished) / w.Elapsed
	}
	if status.State != messages.State_STATE_RUNNING {
		return w
	}
	if recent, known := a.paces.rate(status.Id, now); known {
		w.Rate = recent
	} else if w.Counts.Running == 0 {
		w.Rate = 0
	}
	if w.Rate > 0 {
		w.Left = float64(w.Counts.Waiting+w.Counts.Running) / w.Rate
	}
	return w
}

func (a *api) workflow(ctx context.Context, c call) (*workflow, error) {
	response, err := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: c.ref()})
	if err != nil {
		return nil, err
	}
	return a.headline(c, response.Status), nil
}

type workflowPage struct {
	Workflows []*workflow `json:"workflows"`
	Next      string      `json:"next"`
}

func (a *api) workflows(ctx context.Context, c call) (*workflowPage, error) {
	statuses, next, err := liveFirst(ctx, c, c.keyed("page"))
	page := &workflowPage{Workflows: []*workflow{}, Next: key(next)}
	for _, status := range statuses {
		page.Workflows = append(page.Workflows, a.headline(c, status))
	}
	return page, err
}

// liveFirst gives a page of workflows. The first page starts with those that have not ended, so that a long one is not
// buried by many short ones.
func liveFirst(ctx context.Context, c call, token string) (statuses []*messages.WorkflowStatus, next string, err error) {
	if token == "" {
		live, err := messages.Call(ctx, c, &messages.ListWorkflowsRequest{PageSize: pageSize, Live: true})
		if err != nil {
			return nil, "", err
		}
		statuses = live.Workflows
	}
	all, err := messages.Call(ctx, c, &messages.ListWorkflowsRequest{PageSize: pageSize, PageToken: token})
	for _, status := range all.GetWorkflows() {
		if !slices.ContainsFunc(statuses, func(listed *messages.WorkflowStatus) bool { return listed.Id == status.Id }) {
			statuses = append(statuses, status)
		}
	}
	return statuses, all.GetNextPageToken(), err
}
