package batch

import (
	"context"
	"errors"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
)

// cancelUnfinished ends all the workflows in a private node's directory. It does that on a node without a worker, so none
// of their jobs starts meanwhile.
func cancelUnfinished(ctx context.Context, config cluster.Config, reason string) (err error) {
	config.NoWorker = true
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	for status, err := range pages.Workflows(ctx, node, true) {
		if err != nil {
			return err
		}
		if err := cancelAndWait(ctx, node, status.Id, reason); err != nil {
			return err
		}
	}
	return nil
}

// cancelAndWait returns once a workflow has ended and its jobs have stopped.
func cancelAndWait(ctx context.Context, client messages.Client, id int64, reason string) error {
	ref := &messages.WorkflowRef{Id: id}
	if _, err := messages.Call(ctx, client, &messages.CancelRequest{Workflow: ref, Reason: reason}); err != nil {
		return err
	}
	request := &messages.WatchRequest{Workflow: ref, OnlyOutcome: true}
	return cluster.Watch(ctx, client, request, nil, func(*messages.WatchResponse) error { return nil })
}
