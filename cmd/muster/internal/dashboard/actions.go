package dashboard

import (
	"cmp"
	"context"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// done tells the user what a button did.
type done struct {
	Message string `json:"message"`
}

// reason is that of a cancellation.
func (c call) reason() string {
	return cmp.Or(c.query.Get("reason"), "cancelled by "+target.Submitter()+" in the dashboard")
}

func cancel(ctx context.Context, c call) (*done, error) {
	response, err := messages.Call(ctx, c, &messages.CancelRequest{Workflow: c.ref(), Reason: c.reason()})
	if state := response.GetStatus().GetState(); state != messages.State_STATE_CANCELLED {
		return &done{"The workflow had already " + state.Word() + "."}, err
	}
	return &done{"The workflow is cancelled."}, err
}

// refuseWhileStopping comes before a retry. The leader would hold that until the jobs have stopped, which may take longer
// than the page waits.
func refuseWhileStopping(ctx context.Context, c call) error {
	before, err := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: c.ref()})
	if err == nil && isStopping(before.Status) {
		return messages.Refuse(messages.Refusal_CODE_CONFLICT, "the workflow's jobs are still stopping; retry it once they have stopped")
	}
	return err
}

func retry(ctx context.Context, c call) (*done, error) {
	if err := refuseWhileStopping(ctx, c); err != nil {
		return nil, err
	}
	response, err := messages.Call(ctx, c, &messages.RetryRequest{Workflow: c.ref()})
	if response.GetRevived() == 0 {
		return &done{"There were no failed or cancelled jobs."}, err
	}
	return &done{terminal.Count(response.Revived, "job") + " will run again."}, err
}

func drain(ctx context.Context, c call) (*done, error) {
	request := &messages.DrainRequest{Worker: c.keyed("worker"), Undo: c.query.Has("undo")}
	if _, err := messages.Call(ctx, c, request); err != nil {
		return nil, err
	}
	return &done{terminal.Text(request.Worker) + " " + report.DrainEffect(ctx, c, request) + "."}, nil
}

func pause(ctx context.Context, c call) (*done, error) {
	request := &messages.PauseRequest{Workflow: c.ref(), Undo: c.query.Has("undo")}
	response, err := messages.Call(ctx, c, request)
	switch state := response.GetStatus().GetState(); {
	case state.Final():
		return &done{"The workflow had already ended: " + state.Word() + "."}, err
	case request.Undo:
		return &done{"The workflow goes on."}, err
	}
	return &done{"The workflow is paused. Its running jobs finish, and no others start."}, err
}

// selection is the one job that a button is about.
func (c call) selection() *messages.JobSelection {
	index := c.number("index")
	return &messages.JobSelection{Step: c.keyed("step"), Indexes: []*messages.IndexRange{{First: index, Last: index}}}
}

func cancelJob(ctx context.Context, c call) (*done, error) {
	response, err := messages.Call(ctx, c, &messages.CancelJobsRequest{Workflow: c.ref(), Jobs: c.selection(), Reason: c.reason()})
	if response.GetCancelled() == 0 {
		return &done{"The job had already ended."}, err
	}
	return &done{"The job is cancelled."}, err
}

func retryJob(ctx context.Context, c call) (*done, error) {
	if err := refuseWhileStopping(ctx, c); err != nil {
		return nil, err
	}
	response, err := messages.Call(ctx, c, &messages.RetryJobsRequest{Workflow: c.ref(), Jobs: c.selection()})
	switch {
	case response.GetRevived() == 0:
		return &done{"The job has not failed or been cancelled, so nothing was changed."}, err
	case response.Status.GetPaused():
		return &done{"The job will run again once the workflow is unpaused."}, err
	}
	return &done{"The job will run again."}, err
}
