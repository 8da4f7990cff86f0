package batch

import (
	"context"
	"errors"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
)

// cancelUnfinished ends all the workflows in a private node's directory. It cancels them on a node without a worker, so none
// of their jobs starts meanwhile. It then waits on a node with one, whose arrival tells the leader that the worker from
// before the crash is gone. Otherwise that would take a heartbeat timeout.
func cancelUnfinished(ctx context.Context, config cluster.Config, reason string) error {
	idle := config
	idle.NoWorker = true
	err := eachUnfinished(ctx, idle, func(client messages.Client, id int64) error {
		_, err := messages.Call(ctx, client, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: id}, Reason: reason})
		return err
	})
	if err != nil {
		return err
	}
	return eachUnfinished(ctx, config, func(client messages.Client, id int64) error { return cancelAndWait(ctx, client, id, reason) })
}

// eachUnfinished opens a node, and calls visit for each of its workflows that has not ended.
func eachUnfinished(ctx context.Context, config cluster.Config, visit func(client messages.Client, id int64) error) (err error) {
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	for status, err := range pages.Workflows(ctx, node, true) {
		if err != nil {
			return err
		}
		if err := visit(node, status.Id); err != nil {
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
