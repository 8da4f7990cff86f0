package bridge

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
)

const (
	// abandonPatience is how long to spend cancelling once the client has gone.
	abandonPatience = 5 * time.Second
	// cancelsAtOnce lets cancellations share commits.
	cancelsAtOnce = 64
)

var errNoSuchPlace = errors.New("the map has no such item")

// cancel cancels a whole workflow, the jobs of a map that wait, or one of those. For one it gives the state afterwards, since
// a call that was repeated counts no job that it cancelled the first time.
func (b *bridge) cancel(ctx context.Context, r *request) (event, error) {
	w := b.awaitWork(r.Work)
	if w == nil {
		return event{}, nil
	}
	if !r.OnlyWaiting {
		response, err := messages.Call(ctx, b.client, &messages.CancelRequest{Workflow: w.ref(), Reason: r.Reason})
		return event{State: response.GetStatus().GetState().Word()}, err
	}
	var selections []*messages.JobSelection
	if r.Place == nil {
		for _, step := range w.layout.steps() {
			selections = append(selections, &messages.JobSelection{Step: step})
		}
	} else if step, index, ok := w.layout.jobAt(*r.Place); ok {
		selections = append(selections, &messages.JobSelection{Step: step, Indexes: []*messages.IndexRange{{First: index, Last: index}}})
	}
	for _, jobs := range selections {
		request := &messages.CancelJobsRequest{Workflow: w.ref(), Jobs: jobs, Reason: r.Reason, OnlyWaiting: true}
		if _, err := messages.Call(ctx, b.client, request); err != nil {
			return event{}, err
		}
	}
	return b.stateOf(ctx, w, r.Place)
}

// state gives that of a workflow or of one job, and none once the work has ended.
func (b *bridge) state(ctx context.Context, r *request) (event, error) {
	w := b.awaitWork(r.Work)
	if w == nil {
		return event{}, nil
	}
	return b.stateOf(ctx, w, r.Place)
}

func (b *bridge) stateOf(ctx context.Context, w *work, place *int) (event, error) {
	if place == nil {
		return event{State: w.status.Load().State.Word()}, nil
	}
	step, index, ok := w.layout.jobAt(*place)
	if !ok {
		return event{}, errNoSuchPlace
	}
	job, err := pages.Job(ctx, b.client, w.ref().Id, step, index)
	return event{State: job.GetState().Word()}, err
}

// abandon cancels what nobody waits for now. On a cluster, work with a key runs on, for the next run to collect.
func (b *bridge) abandon(ctx context.Context) {
	if b.isTemporary {
		return
	}
	var refs []*messages.WorkflowRef
	for _, w := range b.allWorks() {
		if w.isKeyed && b.isPrivate && w.status.Load() != nil || !w.isKeyed && w.key != "" {
			refs = append(refs, &messages.WorkflowRef{Key: w.key})
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonPatience)
	defer cancel()
	if err := cancelAll(ctx, b.client, refs); err != nil {
		b.notify("some unfinished work could not be cancelled, and may run on: %v", err)
	}
}

func cancelAll(ctx context.Context, client messages.Client, refs []*messages.WorkflowRef) error {
	var group errgroup.Group
	group.SetLimit(cancelsAtOnce)
	for _, ref := range refs {
		group.Go(func() error {
			_, err := messages.Call(ctx, client, &messages.CancelRequest{Workflow: ref, Reason: scriptEnded})
			if messages.CodeOf(err) == messages.Refusal_CODE_NOT_FOUND {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}
