package cluster_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func workflowCount(t *testing.T, client cluster.Client) int {
	return len(call(t, client, &messages.ListWorkflowsRequest{}).Workflows)
}

func TestASubmitWhoseReplyIsLostMakesOneWorkflow(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	network := newProxy(t, server.Addr())
	remote := server.connect(t, cluster.Servers(network.address))

	network.mute.Store(true)
	var response *messages.SubmitResponse
	submitted := make(chan error, 1)
	go func() {
		var err error
		response, err = messages.Call(testContext(t), remote, workflowOf(shell("true")))
		submitted <- err
	}()
	eventually(t, "the submit arrives", func() bool { return workflowCount(t, server) == 1 })
	network.cut()
	require.NoError(t, <-submitted)
	assert.True(t, response.Existing)
	assert.Equal(t, 1, workflowCount(t, server))
}

func TestAWatchLeavesAServerThatFreezes(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	first, second := newProxy(t, server.Addr()), newProxy(t, server.Addr())
	second.down.Store(true)
	remote := server.connect(t, cluster.Servers(first.address, second.address))
	second.down.Store(false)

	id := submit(t, remote, shell("true"))
	var last *messages.WorkflowStatus
	err := cluster.Watch(testContext(t), remote, &messages.WatchRequest{Workflow: ref(id)}, nil, func(r *messages.WatchResponse) error {
		last = r.Status
		if !first.mute.Swap(true) {
			call(t, server, &messages.CancelRequest{Workflow: ref(id)})
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, messages.State_STATE_CANCELLED, last.State)
}

func TestAFrozenAddressHoldsUpNeitherClientNorWorker(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	worker := smallWorker("w")
	worker.Servers = []string{frozenServer(t), server.Addr()}
	server.work(t, worker)
	_, attempt := run(t, server.connect(t, cluster.Servers(worker.Servers...)), shell("true"))
	assert.Equal(t, "w", attempt.Worker)
}

func TestAResumedWatchKeepsToItsWorkflowAndRepeatsNoJob(t *testing.T) {
	t.Parallel()
	server, g := open(t, serverConfig()), newGate(t)
	server.work(t, smallWorker("w"))
	network := newProxy(t, server.Addr())
	remote := server.connect(t, cluster.Servers(network.address))
	request := workflowOf(&messages.Step{Name: "first", Run: []string{"true"}}, shell(g.String()))
	request.Workflow.Name = "nightly"
	id := call(t, server, request).Id

	var steps []string
	watch := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Name: "nightly"}, WithJobs: true}
	err := cluster.Watch(testContext(t), remote, watch, nil, func(r *messages.WatchResponse) error {
		assert.Equal(t, id, r.Status.Id)
		for _, job := range r.Jobs {
			steps = append(steps, job.Step)
			if len(steps) == 1 {
				call(t, server, request)
				network.cut()
				g.open(t)
			}
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "step"}, steps)
}

func TestNoServerIsToldWithEachAddressAndItsCause(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	down, frozen := newProxy(t, server.Addr()), frozenServer(t)
	down.down.Store(true)
	_, err := cluster.Connect(testContext(t), server.token(t, "client"), cluster.Servers(down.address, frozen), cluster.Patience(time.Millisecond))
	require.ErrorIs(t, err, cluster.ErrUnreachable)
	assert.NotErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, down.address)
	assert.ErrorContains(t, err, frozen+" (no answer in time)")
}

func TestTheReceiversErrorEndsACallWhateverItIs(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	mine, calls := messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "mine"), 0
	err := server.connect(t).Do(testContext(t), &messages.ListWorkflowsRequest{}, func(proto.Message) error {
		calls++
		return mine
	})
	assert.Same(t, mine, err)
	assert.Equal(t, 1, calls)
}

func TestClosingARemoteEndsItsWatchAndCancelsNothing(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	remote := server.connect(t)
	id := submit(t, remote, shell("true"))
	err := cluster.Watch(testContext(t), remote, &messages.WatchRequest{Workflow: ref(id)}, nil, func(*messages.WatchResponse) error {
		return remote.Close()
	})
	require.ErrorIs(t, err, cluster.ErrClosed)
	assert.Equal(t, messages.State_STATE_RUNNING, call(t, server, &messages.GetWorkflowRequest{Workflow: ref(id)}).Status.State)
}

func TestARefusalCrossesTheNetworkWhole(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	request := workflowOf(shell("true"), &messages.Step{Name: "second", Run: []string{"true"}, After: []string{"\xff"}})
	_, local := cluster.Submit(testContext(t), server, request)
	_, remote := cluster.Submit(testContext(t), server.connect(t), request)
	want, _ := errors.AsType[*messages.Refusal](local)
	got, _ := errors.AsType[*messages.Refusal](remote)
	require.EqualValues(t, 2, want.GetStep())
	assert.True(t, proto.Equal(want, got), "%v", remote)
}

// amnesiac accepts every submit, and knows no workflow below an id.
type amnesiac struct {
	code          messages.Refusal_Code
	knowsFrom, id int64
}

func (a *amnesiac) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	watch, ok := request.(*messages.WatchRequest)
	switch {
	case !ok:
		a.id++
		return receive(&messages.SubmitResponse{Id: a.id})
	case watch.Workflow.Id < a.knowsFrom:
		return messages.Refuse(a.code, "unknown")
	}
	return receive(&messages.WatchResponse{Status: &messages.WorkflowStatus{Id: watch.Workflow.Id}, Version: watch.AfterVersion})
}

func TestAWatchSubmitsAgainOnlyWhatTheClusterLost(t *testing.T) {
	t.Parallel()
	watch := func(from *amnesiac) (last *messages.WatchResponse, err error) {
		request := &messages.WatchRequest{Workflow: ref(0), AfterVersion: 9}
		err = cluster.Watch(t.Context(), from, request, workflowOf(shell("true")), func(r *messages.WatchResponse) error {
			last = r
			return nil
		})
		return last, err
	}
	last, err := watch(&amnesiac{code: messages.Refusal_CODE_NOT_FOUND, knowsFrom: 5})
	require.NoError(t, err)
	assert.EqualValues(t, 5, last.Status.Id)
	assert.Zero(t, last.Version)

	_, err = watch(&amnesiac{code: messages.Refusal_CODE_NOT_FOUND, knowsFrom: 6})
	assert.Equal(t, messages.Refusal_CODE_NOT_FOUND, messages.CodeOf(err))

	_, err = watch(&amnesiac{code: messages.Refusal_CODE_FORGOTTEN, knowsFrom: 1})
	assert.Equal(t, messages.Refusal_CODE_FORGOTTEN, messages.CodeOf(err))
}
