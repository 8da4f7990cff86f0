package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// leaderFirst puts the server that leads at the front.
func leaderFirst(t *testing.T, servers []node) []node {
	t.Helper()
	eventually(t, "a server leads", func() bool {
		for _, server := range call(t, servers[0], &messages.ListServersRequest{}).Servers {
			if i := slices.IndexFunc(servers, func(n node) bool { return n.Addr() == server.Address }); server.Leader && i >= 0 {
				servers[0], servers[i] = servers[i], servers[0]
				return true
			}
		}
		return false
	})
	return servers
}

func TestARunningJobAndItsLogOutliveTheLeader(t *testing.T) {
	t.Parallel()
	servers, g := leaderFirst(t, openServers(t, 3)), newGate(t)
	// Both know of only the first leader, and must have learnt of the others.
	worker := smallWorker("w")
	worker.Servers = []string{servers[0].Addr()}
	servers[0].work(t, worker)
	remote := servers[0].connect(t, cluster.Servers(servers[0].Addr()))
	id := submit(t, servers[1], shell(fmt.Sprintf("echo before; %s; echo after", g)))
	awaitOutput(t, servers[2], id, "before")

	var last *messages.WorkflowStatus
	err := cluster.Watch(testContext(t), remote, &messages.WatchRequest{Workflow: ref(id)}, nil, func(r *messages.WatchResponse) error {
		if last == nil {
			require.NoError(t, servers[0].Close())
			g.open(t)
		}
		last = r.Status
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, messages.State_STATE_SUCCEEDED, last.State)
	attempts := jobsOf(t, remote, id)[0].Attempts
	require.Len(t, attempts, 1)

	// The acknowledgement of the first line may have been lost with the leader, and then the worker sent it again.
	if stdout, _, err := readLog(t, remote, id, attempts[0]); stdout != "before\nafter\n" {
		requireRefusal(t, err, messages.Refusal_CODE_DATA_LOSS, servers[0].Addr()+" is down")
		assert.Equal(t, "after\n", stdout)
	}
	servers[0] = servers[0].reopen(t)
	for _, server := range servers {
		assert.Equal(t, "before\nafter\n", stdoutOf(t, server, id, attempts[0]))
	}
}

func TestARunningJobOutlivesTheOnlyServer(t *testing.T) {
	t.Parallel()
	server, g := open(t, serverConfig()), newGate(t)
	server.work(t, smallWorker("w"))
	remote, token := server.connect(t), server.token(t, "client")
	id := submit(t, remote, shell(fmt.Sprintf("echo before; %s; echo after", g)))
	awaitOutput(t, remote, id, "before")
	require.NoError(t, server.Close())
	g.open(t)

	server = server.reopen(t)
	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, remote, id).State)
	attempts := jobsOf(t, remote, id)[0].Attempts
	require.Len(t, attempts, 1)
	assert.Equal(t, "before\nafter\n", stdoutOf(t, remote, id, attempts[0]))
	assert.Equal(t, token, server.token(t, "client"))
}

func TestAServersOwnWorkerFollowsTheLeader(t *testing.T) {
	t.Parallel()
	first := open(t, serverConfig())
	join := cluster.Config{Listen: "127.0.0.1:0", Join: first.token(t, "server"), Worker: smallWorker("")}
	second, third := open(t, join), open(t, join)
	require.NoError(t, first.Close())
	items := &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: 8}}}}
	step := shell("exec sleep 1000")
	step.Each = items
	id := submit(t, second, step)
	eventually(t, "both workers are full", func() bool {
		return call(t, third, &messages.GetWorkflowRequest{Workflow: ref(id)}).Status.Counts.Running == 8
	})
	call(t, third, &messages.CancelRequest{Workflow: ref(id)})
	wait(t, second, id)
}

func TestNoQuorumIsSaidSoAndEndsWhenAServerReturns(t *testing.T) {
	t.Parallel()
	servers := openServers(t, 2)
	require.NoError(t, servers[1].Close())
	require.NoError(t, servers[0].Close())
	config := cluster.Config{Dir: servers[0].config.Dir, Listen: servers[0].Addr(), NoWorker: true}
	config.Settings = &messages.Settings{Share: messages.Share_SHARE_FIFO}
	alone := open(t, config)

	listed := make(chan *messages.ListServersResponse, 1)
	go func() {
		response, _ := messages.Call(testContext(t), alone, &messages.ListServersRequest{})
		listed <- response
	}()
	_, err := cluster.Submit(testContext(t), alone.connect(t, cluster.Patience(time.Millisecond)), workflowOf(shell("true")))
	requireRefusal(t, err, messages.Refusal_CODE_UNAVAILABLE, "no quorum")
	assert.NotErrorIs(t, err, cluster.ErrUnreachable)
	list := (<-listed).GetServers()
	require.Len(t, list, 2)
	assert.True(t, list[0].Reachable && !list[0].Leader && !list[1].Reachable, "%v", list)

	servers[1].reopen(t)
	submit(t, alone, shell("true"))
	eventually(t, "its settings are applied", func() bool {
		var stored *messages.Settings
		require.NoError(t, alone.Do(testContext(t), &messages.Settings{}, func(m proto.Message) error {
			stored = m.(*messages.Settings)
			return nil
		}))
		return stored.Share == messages.Share_SHARE_FIFO && stored.MinQuality != nil
	})
}

func TestARemovedServerEndsAndLeavesTheTokens(t *testing.T) {
	t.Parallel()
	servers := leaderFirst(t, openServers(t, 3))
	remote := servers[2].connect(t)
	_, err := messages.Call(testContext(t), remote, &messages.RemoveServerRequest{Address: "nobody"})
	requireRefusal(t, err, messages.Refusal_CODE_NOT_FOUND, servers[1].Addr())

	for _, leaving := range servers[:2] {
		call(t, remote, &messages.RemoveServerRequest{Address: leaving.Addr()})
		eventually(t, "the tokens change", func() bool { return !strings.Contains(servers[2].token(t, "worker"), leaving.Addr()) })
	}
	for _, left := range servers[:2] {
		<-left.Done()
		assert.ErrorContains(t, left.Err(), "removed")
	}
	submit(t, remote, shell("true"))
	_, err = messages.Call(testContext(t), remote, &messages.RemoveServerRequest{Address: servers[2].Addr()})
	requireRefusal(t, err, messages.Refusal_CODE_CONFLICT, "only voting server")
}

func TestAServerThatWasRemovedWhileDownFindsOut(t *testing.T) {
	t.Parallel()
	servers := leaderFirst(t, openServers(t, 3))
	require.NoError(t, servers[2].Close())
	_, err := messages.Call(testContext(t), servers[0], &messages.RemoveServerRequest{Address: servers[1].Addr()})
	requireRefusal(t, err, messages.Refusal_CODE_CONFLICT, "no quorum")

	call(t, servers[1], &messages.RemoveServerRequest{Address: servers[2].Addr()})
	back := servers[2].reopen(t)
	<-back.Done()
	assert.ErrorContains(t, back.Err(), "removed")
}

func TestAServerMayComeBackAtAnotherAddress(t *testing.T) {
	t.Parallel()
	servers := leaderFirst(t, openServers(t, 3))
	require.NoError(t, servers[2].Close())
	moved := open(t, cluster.Config{Dir: servers[2].config.Dir, Listen: "127.0.0.1:0", NoWorker: true})
	submit(t, moved, shell("true"))
	eventually(t, "the tokens change", func() bool { return strings.Contains(servers[0].token(t, "client"), moved.Addr()) })
	assert.Len(t, call(t, moved, &messages.ListServersRequest{}).Servers, 3)
}

func TestADirectoryThatWouldSplitTheClusterIsRefused(t *testing.T) {
	t.Parallel()
	first, other, private := open(t, serverConfig()), open(t, serverConfig()), openPrivate(t)
	require.NoError(t, other.Close())
	require.NoError(t, private.Close())
	join := cluster.Config{Listen: "127.0.0.1:0", NoWorker: true, Join: first.token(t, "server")}

	join.Dir = other.config.Dir
	_, err := cluster.Open(testContext(t), join)
	assert.ErrorContains(t, err, "another cluster")

	join.Dir = private.config.Dir
	_, err = cluster.Open(testContext(t), join)
	assert.ErrorContains(t, err, "state of its own")

	require.NoError(t, os.RemoveAll(filepath.Join(other.config.Dir, "muster-state")))
	_, err = cluster.Open(testContext(t), other.config)
	assert.ErrorContains(t, err, "none of its state")
}

func TestABusyPortIsOneClearLine(t *testing.T) {
	t.Parallel()
	busy, dir := frozenServer(t), t.TempDir()
	_, err := cluster.Open(testContext(t), cluster.Config{Dir: dir, Listen: busy, NoWorker: true})
	require.ErrorContains(t, err, "cannot listen on "+busy)
	assert.NotContains(t, err.Error(), "\n")
	assert.NoFileExists(t, filepath.Join(dir, "client.token"))
}
