package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// work is one workflow that the client waits for.
type work struct {
	request int64
	// earlierCancels is closed once the cancellations that the client asked for before this work are done.
	earlierCancels <-chan struct{}
	// begun is closed once the submit has succeeded or failed. The fields up to the next comment do not change after that.
	begun chan struct{}
	// key is set before the submit is sent, since one that is interrupted may still take effect.
	key     string
	isKeyed bool
	layout  layout

	// status is nil unless the submit has succeeded.
	status atomic.Pointer[messages.WorkflowStatus]
	// refusal is why the bridge has cancelled it.
	refusal atomic.Pointer[string]
}

// setKey takes the user's key, or makes one up. The user's may be that of a workflow which the client has just given up, so
// this waits until that cancellation can no longer undo a revival.
func (w *work) setKey(key string) {
	w.key = key
	w.isKeyed = key != ""
	if w.isKeyed {
		<-w.earlierCancels
	} else {
		w.key = rand.Text()
	}
}

func (w *work) ref() *messages.WorkflowRef { return byID(w.status.Load().GetId()) }

func (b *bridge) register(request int64, earlierCancels <-chan struct{}) *work {
	w := &work{request: request, earlierCancels: earlierCancels, begun: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.works[request] = w
	return w
}

func (b *bridge) allWorks() []*work {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.works))
}

// awaitWork gives the work once it has been submitted, or nil if that has failed or the work has ended.
func (b *bridge) awaitWork(request int64) *work {
	b.mu.Lock()
	w := b.works[request]
	b.mu.Unlock()
	if w == nil {
		return nil
	}
	<-w.begun
	if w.status.Load() == nil {
		return nil
	}
	return w
}

// follower stays with a submitted workflow until it has ended.
type follower func(context.Context) error

// run submits the work, answers the request, and then follows the workflow to its end.
func (b *bridge) run(ctx context.Context, r *request, w *work, answered func()) {
	begin := b.beginMap
	if r.Op == "submit" {
		begin = b.beginCommands
	}
	follow, err := begin(ctx, r, w)
	r.values = nil
	close(w.begun)
	answered()
	b.answer(r, event{Workflow: w.status.Load().GetId()}, err)
	end := event{ID: r.ID, Event: "end"}
	if err == nil {
		if failure := follow(ctx); failure != nil {
			end.Message = target.Redact(failure.Error())
		} else if refusal := w.refusal.Load(); refusal != nil {
			end.Message = *refusal
		} else {
			end.State = w.status.Load().State.Word()
			end.Message = w.status.Load().Reason
		}
	}
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		b.tell(end)
	}
	if hasEnded := w.status.Load().GetEndedAt() != nil; hasEnded || w.key == "" || messages.CodeOf(err) == messages.Refusal_CODE_INVALID {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.works, r.ID)
	}
}

// accepted notes the workflow's id.
func (b *bridge) accepted(ctx context.Context, w *work, id int64, warnings []string) {
	w.status.Store(&messages.WorkflowStatus{Id: id})
	if w.isKeyed && b.isTemporary {
		b.notify("the key %q will not outlast this executor, whose node is temporary; give it a dir", w.key)
	}
	if len(warnings) > 0 && b.isPrivate {
		b.explainWait(ctx, w, false)
	}
}

// revive lets the jobs of an earlier workflow that have not succeeded run again, with the change if that is not nil.
func (b *bridge) revive(ctx context.Context, status *messages.WorkflowStatus, change *messages.Change) error {
	if status.State == messages.State_STATE_SUCCEEDED {
		return nil
	}
	ref := byID(status.Id)
	if status.CancelledAt != nil && status.EndedAt == nil {
		stopped := &messages.WatchRequest{Workflow: ref, OnlyOutcome: true}
		if err := messages.Stream(ctx, b.client, stopped, func(*messages.WatchResponse) error { return nil }); err != nil {
			return err
		}
	} else if change != nil && status.EndedAt == nil {
		// A retry changes only the steps in which it revives something. It follows, in case the workflow ends meanwhile.
		_, err := messages.Call(ctx, b.client, &messages.SetRequest{Workflow: ref, Change: change})
		if err != nil && messages.CodeOf(err) != messages.Refusal_CODE_CONFLICT {
			return err
		}
	}
	if _, err := messages.Call(ctx, b.client, feature.Retry(&messages.RetryJobsRequest{Workflow: ref, Change: change})); err != nil {
		return fmt.Errorf("cannot go on with workflow %d: %w", status.Id, err)
	}
	return nil
}

// changeBetween gives what a step must be told to have the wanted settings, or nil if it has them.
func changeBetween(stored, wanted *messages.Step) *messages.Change {
	settings := func(step *messages.Step) *messages.Change {
		needs := &messages.Needs{Cpus: new(1.0), Memory: new(int64(0)), Gpus: new(0.0), EnforceMemory: new(false)}
		proto.Merge(needs, step.Needs)
		timeout := durationpb.New(step.Timeout.AsDuration())
		return &messages.Change{Needs: needs, MaxParallel: &step.MaxParallel, Timeout: timeout, Retries: &step.Retries}
	}
	if change := settings(wanted); !proto.Equal(settings(stored), change) {
		return change
	}
	return nil
}

// lookUp gives nil for a key that no workflow has.
func (b *bridge) lookUp(ctx context.Context, key string) (*messages.GetWorkflowResponse, error) {
	earlier, err := messages.Call(ctx, b.client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Key: key}, WithSpec: true})
	if code := messages.CodeOf(err); code == messages.Refusal_CODE_NOT_FOUND || code == messages.Refusal_CODE_FORGOTTEN {
		return nil, nil
	}
	return earlier, err
}

func (b *bridge) find(ctx context.Context, key string) (event, error) {
	if key == "" {
		return event{}, errors.New("there is no key to find")
	}
	earlier, err := b.lookUp(ctx, key)
	return event{Workflow: earlier.GetStatus().GetId(), Fingerprint: earlier.GetSpec().GetMeta()[metaKey]}, err
}
