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

func cancel(ctx context.Context, c call) (*done, error) {
	reason := cmp.Or(c.query.Get("reason"), "cancelled by "+target.Submitter()+" in the dashboard")
	response, err := messages.Call(ctx, c, &messages.CancelRequest{Workflow: c.ref(), Reason: reason})
	if state := response.GetStatus().GetState(); state != messages.State_STATE_CANCELLED {
		return &done{"The workflow had already " + state.Word() + "."}, err
	}
	return &done{"The workflow is cancelled."}, err
}

func retry(ctx context.Context, c call) (*done, error) {
	// The leader would hold the request until the jobs have stopped, which may take longer than the page waits.
	before, err := messages.Call(ctx, c, &messages.GetWorkflowRequest{Workflow: c.ref()})
	if err != nil {
		return nil, err
	}
	if isStopping(before.Status) {
		return nil, messages.Refuse(messages.Refusal_CODE_CONFLICT, "the workflow's jobs are still stopping; retry it once they have stopped")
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
