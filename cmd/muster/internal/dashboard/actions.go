package dashboard

import (
	"cmp"
	"context"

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
	response, err := messages.Call(ctx, c, &messages.RetryRequest{Workflow: c.ref()})
	if response.GetRevived() == 0 {
		return &done{"There were no failed or cancelled jobs."}, err
	}
	return &done{terminal.Count(response.Revived, "job") + " will run again."}, err
}

func drain(ctx context.Context, c call) (*done, error) {
	request := &messages.DrainRequest{Worker: c.keyed("worker"), Undo: c.query.Has("undo")}
	_, err := messages.Call(ctx, c, request)
	if request.Undo {
		return &done{terminal.Text(request.Worker) + " takes jobs again."}, err
	}
	return &done{terminal.Text(request.Worker) + " takes no new jobs."}, err
}
