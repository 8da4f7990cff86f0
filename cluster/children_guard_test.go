package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAWorkersTokenActsOnlyForTheJobsOfItsOwnWorker(t *testing.T) {
	notes.Clear()
	servers := openServers(t, 2)
	worker := smallWorker("w1")
	worker.Funcs = familyFuncs
	servers[0].work(t, worker)
	w := world{t, servers[0], testContext(t)}
	job := w.script("parent", func(job world) (string, error) {
		notes.Store("running", true)
		return forever(job)
	})
	w.note("running")
	attempt := w.firstJob(job.ID()).Attempts[0].Id
	instance := call(t, w, &messages.ListWorkersRequest{}).Workers[0].Info.Instance

	// The calls go by way of the follower, which the leader trusts with anything.
	ask := func(kind string, caller *wire.Caller, step *messages.Step) error {
		token, err := credentials.ParseToken(servers[0].token(t, kind))
		require.NoError(t, err)
		conn, err := rpc.TokenDialer(token).Dial(w.ctx, servers[1].Addr())
		require.NoError(t, err)
		defer conn.Close()
		submit := workflowOf(step)
		submit.Key = "k"
		request, err := caller.Wrap(submit)
		require.NoError(t, err)
		return conn.Do(w.ctx, request, func(proto.Message) error { return nil })
	}
	denied, function := messages.Refusal_CODE_DENIED, &messages.Step{Name: "step", Function: "repeat"}
	own := &wire.Caller{Workflow: job.ID(), Attempt: attempt, Instance: instance}
	for _, other := range []*wire.Caller{
		nil,
		{Workflow: job.ID(), Attempt: attempt},
		{Workflow: job.ID(), Attempt: attempt + 1, Instance: instance},
		{Workflow: job.ID() + 1, Attempt: attempt, Instance: instance},
	} {
		requireRefusal(t, ask("worker", other, function), denied, "no longer running")
	}
	requireRefusal(t, ask("worker", own, shell("true")), denied, "only functions")
	requireRefusal(t, ask("client", own, function), denied, "a client token cannot")
	require.NoError(t, ask("worker", own, function))

	all := call(t, w, &messages.ListWorkflowsRequest{}).Workflows
	require.Len(t, all, 2)
	require.Equal(t, job.ID(), all[0].Parent.Workflow)
}
