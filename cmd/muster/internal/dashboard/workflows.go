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

func (c counts) finished() int64 { return c.Succeeded + c.Failed }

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
	Paused   bool    `json:"paused"`
	// Stopping says that its state is final, but some of its jobs have yet to stop.
	Stopping bool `json:"stopping"`
	// Obstacle is set if it cannot end with the workers that are known, or if it stands still.
	Obstacle *wait `json:"obstacle,omitzero"`
}

func isStopping(status *messages.WorkflowStatus) bool {
	return status.State.Final() && status.EndedAt == nil
}

// describeWorkflow gives what a status says by itself at a time, which is zero if no node has been running it.
func describeWorkflow(status *messages.WorkflowStatus, now time.Time) *workflow {
	w := &workflow{
		ID: status.Id, Name: terminal.Text(status.Name), State: status.State.Word(), Reason: terminal.Lines(status.Reason),
		Submitter: terminal.Text(status.Submitter), Submitted: status.SubmittedAt.AsTime(), Ended: status.EndedAt != nil,
		Counts: counts{}.plus(status.Counts), Stopping: isStopping(status), Paused: status.Paused && !status.State.Final(),
	}
	if w.Ended {
		now = status.EndedAt.AsTime()
	} else if now.IsZero() {
		return w
	}
	since := cmp.Or(status.RetriedAt, status.SubmittedAt).AsTime()
	if status.StartsAt != nil && status.StartsAt.AsTime().After(since) {
		since = status.StartsAt.AsTime()
	}
	w.Elapsed = max(0, now.Sub(since).Seconds())
	if status.StartsAt != nil && !w.Ended {
		w.StartsIn = max(0, since.Sub(now).Seconds())
	}
	// After a retry the counts include jobs from before it, so no mean rate can be computed from them.
	if status.RetriedAt == nil && w.Elapsed > 0 {
		w.Rate = float64(w.Counts.finished()) / w.Elapsed
	}
	return w
}

// headline adds to a running workflow's description how fast it goes, and when it will end or why it will not.
func (a *api) headline(ctx context.Context, c call, status *messages.WorkflowStatus) (*workflow, error) {
	if c.stopped {
		return describeWorkflow(status, time.Time{}), nil
	}
	now := c.now()
	w := describeWorkflow(status, now)
	if status.State != messages.State_STATE_RUNNING {
		return w, nil
	}
	if recent, known := a.paces.rate(status.Id, sample{now, w.Counts.finished(), w.Counts.Running > 0}); known {
		w.Rate = recent
	} else if w.Counts.Running == 0 {
		w.Rate = 0
	}
	if w.Counts.Waiting > 0 && w.StartsIn == 0 {
		why, err := a.lastReasons.of(ctx, c, status.Id)
		// Until it is known that nothing holds the workflow up, it has no time left.
		if err != nil || why.at.IsZero() {
			return w, err
		}
		w.Obstacle = obstacleAmong(why.waits, w.Counts.Running == 0 && w.Rate == 0 && !w.Paused)
	}
	if w.Rate > 0 && w.Obstacle == nil && !status.Paused {
		w.Left = float64(w.Counts.Waiting+w.Counts.Running) / w.Rate
	}
	return w, nil
}

// obstacleAmong gives a wait that will never end by itself or else, for a workflow that stands still, its first.
func obstacleAmong(waits []*messages.Wait, standsStill bool) *wait {
	if i := slices.IndexFunc(waits, (*messages.Wait).GetImpossible); i >= 0 {
		return new(describeWait(waits[i]))
	}
	if standsStill && len(waits) > 0 {
		return new(describeWait(waits[0]))
	}
	return nil
}

func (a *api) workflow(ctx context.Context, c call) (*workflow, error) {
	response, err := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: c.ref()})
	if err != nil {
		return nil, err
	}
	return a.headline(ctx, c, response.Status)
}
