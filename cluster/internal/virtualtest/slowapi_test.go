package virtualtest

import (
	"context"
	"encoding/hex"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/messages"
)

// commandPatience is what short commands such as "muster status" connect with.
const commandPatience = 4 * time.Second

// bulkyWorkflow has about that many bytes once compressed. No worker of these tests runs its commands.
func bulkyWorkflow(size int) *messages.SubmitRequest {
	workflow := &messages.Workflow{Name: "bulky"}
	for part := range slices.Chunk(noise(size), 100_000) {
		step := &messages.Step{Name: hex.EncodeToString(part[:8]), Function: "absent", Input: string(part)}
		workflow.Steps = append(workflow.Steps, step)
	}
	return &messages.SubmitRequest{Workflow: workflow}
}

// submitAndRead sends a large request and gets a large answer, each in the time that one crossing of the poor path takes.
func (w *World) submitAndRead(client cluster.Client, size int) {
	w.T.Helper()
	request := bulkyWorkflow(size)
	submitted, err := messages.Call(w.within(timeFor(size)), client, request)
	require.NoError(w.T, err)
	read, err := messages.Call(w.within(timeFor(size)), client, &messages.GetWorkflowRequest{
		Workflow: &messages.WorkflowRef{Id: submitted.GetId()}, WithSpec: true,
	})
	require.NoError(w.T, err)
	require.Len(w.T, read.GetSpec().GetSteps(), len(request.Workflow.Steps))
}

func TestLargeCallsOfAShortCommandCrossASlowLink(t *testing.T) {
	const size = 5_000_000
	Run(t, func(w *World) {
		w.Cluster(1)
		w.Net.Set("laptop", "s1", poorPath)
		client := w.Connect("laptop", cluster.Patience(commandPatience))
		// A ping leaves just after the submit does, and so waits behind it.
		time.Sleep(1900 * time.Millisecond)
		w.submitAndRead(client, size)
		backup := 0
		require.NoError(w.T, messages.Stream(w.within(timeFor(size)), client, &messages.BackupRequest{}, func(piece *messages.BackupResponse) error {
			backup += len(piece.GetData())
			return nil
		}))
		assert.InEpsilon(w.T, size, backup, 0.1)
	})
}

func TestCallsThatShareASlowLinkAllComplete(t *testing.T) {
	const calls, size = 30, 200_000
	Run(t, func(w *World) {
		w.Cluster(1)
		w.Net.Set("laptop", "s1", poorPath)
		client, ctx := w.Connect("laptop", cluster.Patience(commandPatience)), w.within(timeFor(calls*size))
		var callers sync.WaitGroup
		for range calls {
			callers.Go(func() {
				_, err := messages.Call(ctx, client, bulkyWorkflow(size))
				assert.NoError(w.T, err)
			})
		}
		callers.Wait()
		assert.Less(w.T, w.Net.Carried("laptop", "s1"), int64(calls*size*21/20), "nothing was sent twice")
	})
}

func TestAFollowerPassesOnALargeAnswerThatIsSlowToReachIt(t *testing.T) {
	const size = 3_500_000
	Run(t, func(w *World) {
		w.Cluster(2)
		leader, followers := w.Leader()
		submitted, err := messages.Call(w.Ctx, leader.Node, bulkyWorkflow(size))
		require.NoError(w.T, err)
		w.Net.Set("laptop", leader.Host, virtual.Path{Cut: true})
		client := w.Connect("laptop", cluster.Patience(commandPatience), cluster.Servers(followers[0].Address()))
		w.Net.Set(leader.Host, followers[0].Host, virtual.Path{Rate: poorPath.Rate})

		request := &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: submitted.GetId()}, WithSpec: true}
		_, err = messages.Call(w.within(timeFor(size)), client, request)
		require.NoError(w.T, err)
	})
}

func TestAShortCommandReachesADistantServer(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(1)
		w.Net.Set("laptop", "s1", virtual.Path{Rate: poorPath.Rate, Delay: 400 * time.Millisecond})
		_, err := messages.Call(w.Ctx, w.Connect("laptop", cluster.Patience(commandPatience)), &messages.ListWorkflowsRequest{})
		require.NoError(w.T, err)
	})
}

func TestAClientLeavesAServerThatIsCutOffDuringATransfer(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, _ := w.Leader()
		client := w.Connect("laptop", cluster.Servers(leader.Address()))
		w.Net.Set("laptop", leader.Host, poorPath)
		cut := time.AfterFunc(7*time.Second, func() { w.Net.Set("laptop", leader.Host, virtual.Path{Cut: true}) })
		defer cut.Stop()
		ctx, cancel := context.WithTimeout(w.Ctx, (7+5+1)*time.Second)
		defer cancel()
		_, err := messages.Call(ctx, client, bulkyWorkflow(2_000_000))
		require.NoError(w.T, err)
	})
}
