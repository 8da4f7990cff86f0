package cluster_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func backUp(t *testing.T, from cluster.Client) (path string, withKeys bool) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "backup")
	withKeys, err := cluster.Backup(testContext(t), from, nil, path)
	require.NoError(t, err)
	return path, withKeys
}

func restoreAt(t *testing.T, address, path string) node {
	t.Helper()
	return open(t, cluster.Config{Listen: address, NoWorker: true, Restore: path})
}

func lookUp(t *testing.T, client cluster.Client, id int64) error {
	_, err := messages.Call(testContext(t), client, &messages.GetWorkflowRequest{Workflow: ref(id)})
	return err
}

func TestABackupUnderLoadBringsBackALostClusterForItsWorkersAndClients(t *testing.T) {
	t.Parallel()
	servers, g := leaderFirst(t, openServers(t, 3)), newGate(t)
	servers[0].work(t, smallWorker("w"))
	remote := servers[0].connect(t)
	var acknowledged atomic.Int64
	var enough atomic.Bool
	var load sync.WaitGroup
	load.Go(func() {
		for !enough.Load() {
			if response, err := cluster.Submit(testContext(t), remote, workflowOf(shell("true"))); assert.NoError(t, err) {
				acknowledged.Store(response.Id)
			}
		}
	})
	eventually(t, "work is flowing", func() bool { return acknowledged.Load() >= 10 })
	before := acknowledged.Load()
	follower, err := cluster.Connect(testContext(t), servers[1].token(t, "server"), cluster.Servers(servers[1].Addr()))
	require.NoError(t, err)
	path, withKeys := backUp(t, follower)
	enough.Store(true)
	load.Wait()
	require.NoError(t, follower.Close())
	require.True(t, withKeys)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	later := workflowOf(shell(fmt.Sprintf("echo started; %s", g)))
	submitted, err := cluster.Submit(testContext(t), remote, later)
	require.NoError(t, err)
	awaitOutput(t, remote, submitted.Id, "started")
	var restored node
	var last *messages.WorkflowStatus
	err = cluster.Watch(testContext(t), remote, &messages.WatchRequest{Workflow: ref(submitted.Id)}, later, func(r *messages.WatchResponse) error {
		if last == nil {
			for _, server := range servers {
				require.NoError(t, server.Close())
			}
			restored = restoreAt(t, servers[0].Addr(), path)
			g.open(t)
		}
		last = r.Status
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, messages.State_STATE_SUCCEEDED, last.State)
	assert.Greater(t, last.Id, submitted.Id)
	requireRefusal(t, lookUp(t, remote, submitted.Id), messages.Refusal_CODE_NOT_FOUND, "there is no workflow")
	for id := int64(1); id <= before; id++ {
		assert.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, remote, id).State)
	}

	// The old majority comes back, and must not take the restored server for the one that it had there.
	old := []node{servers[1].reopen(t), servers[2].reopen(t)}
	for _, server := range call(t, leaderFirst(t, old)[0], &messages.ListServersRequest{}).Servers {
		assert.Equal(t, server.Address != restored.Addr(), server.Reachable, server.Address)
	}
	joined := open(t, cluster.Config{Listen: "127.0.0.1:0", NoWorker: true, Join: restored.token(t, "server")})
	require.NoError(t, lookUp(t, joined, last.Id))
}

func TestNoRestoreHandsOutAnIDAgain(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	server.work(t, smallWorker("w"))
	oldest, _ := backUp(t, server)
	lastID, lastAttempt := run(t, server, shell("true"))
	newer, _ := backUp(t, server)
	// The worker has seen each epoch, and would work for no leader of an earlier one.
	for _, path := range []string{newer, newer, oldest} {
		require.NoError(t, server.Close())
		server = restoreAt(t, server.Addr(), path)
		id, attempt := run(t, server, shell("true"))
		assert.Greater(t, id, lastID)
		assert.Greater(t, attempt.Id, lastAttempt.Id)
		lastID, lastAttempt = id, attempt
	}
}

func TestRestartingWithRestoreStillSetKeepsTheNewerState(t *testing.T) {
	t.Parallel()
	private := openPrivate(t)
	first := submit(t, private, shell("true"))
	require.NoError(t, private.Close())
	archive, err := cluster.Inspect(private.config.Dir)
	require.NoError(t, err)
	path, _ := backUp(t, archive)
	other, _ := backUp(t, archive)
	require.NoError(t, archive.Close())

	restored := restoreAt(t, "127.0.0.1:0", path)
	second := submit(t, restored, shell("true"))
	require.NoError(t, restored.Close())
	require.NoError(t, os.Remove(path))
	restored = open(t, restored.config)
	require.NoError(t, lookUp(t, restored, first))
	require.NoError(t, lookUp(t, restored, second))
	require.NoError(t, restored.Close())

	restored.config.Restore = other
	_, err = cluster.Open(testContext(t), restored.config)
	requireRefusal(t, err, messages.Refusal_CODE_INVALID, "already holds a node's state")
}

func TestAClientTokenGetsABackupWithoutKeys(t *testing.T) {
	t.Parallel()
	servers := leaderFirst(t, openServers(t, 2))
	id := submit(t, servers[0], shell("true"))
	path, withKeys := backUp(t, servers[1].connect(t, cluster.Servers(servers[1].Addr())))
	require.False(t, withKeys)

	fresh := restoreAt(t, "127.0.0.1:0", path)
	require.NoError(t, lookUp(t, fresh.connect(t), id))
	_, err := cluster.Connect(testContext(t), servers[0].token(t, "client"), cluster.Servers(fresh.Addr()))
	requireRefusal(t, err, messages.Refusal_CODE_DENIED, "another cluster")

	withKeysOf := func(n node) cluster.Config {
		config := cluster.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", NoWorker: true, Restore: path}
		keys, err := os.ReadFile(filepath.Join(n.config.Dir, "cluster.keys"))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(config.Dir, "cluster.keys"), keys, 0o600))
		return config
	}
	_, err = cluster.Open(testContext(t), withKeysOf(fresh))
	requireRefusal(t, err, messages.Refusal_CODE_INVALID, "a backup of another cluster")
	same := open(t, withKeysOf(servers[0]))
	require.NoError(t, lookUp(t, servers[0].connect(t, cluster.Servers(same.Addr())), id))
}

func TestABadBackupIsRefusedBeforeAnythingIsChanged(t *testing.T) {
	t.Parallel()
	path, _ := backUp(t, open(t, serverConfig()))
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	refused := func(content []byte, words string) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		dir := filepath.Join(filepath.Dir(path), "data")
		_, err := cluster.Open(testContext(t), cluster.Config{Dir: dir, Listen: "127.0.0.1:0", NoWorker: true, Restore: path})
		requireRefusal(t, err, messages.Refusal_CODE_INVALID, words)
		require.NoDirExists(t, dir)
	}
	refused(nil, "not a Muster backup")
	refused([]byte("name,size\n"), "not a Muster backup")
	refused(bytes.Replace(whole, []byte("backup 1"), []byte("backup 4"), 1), "newer Muster")
	refused(append(bytes.Clone(whole), 0), "damaged")
	for _, at := range []int{15, 18, 60, len(whole) - 40, len(whole) - 1} {
		refused(whole[:at], "cut short")
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1
		refused(flipped, "damaged")
	}
}
