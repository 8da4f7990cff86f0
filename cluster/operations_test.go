package cluster_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const denied = messages.Refusal_CODE_DENIED

func TestAServerThatWasDownDeletesTheLogsOfWhatWasForgotten(t *testing.T) {
	t.Parallel()
	// The jobs run while it is alone, so that no election can put their logs elsewhere.
	first := open(t, serverConfig())
	first.work(t, smallWorker("w"))
	gone, attempt := run(t, first, shell("echo gone"))
	kept, _ := run(t, first, shell("echo kept"))
	servers := first.growTo(t, 3)
	logOf := func(id int64) string {
		return filepath.Join(servers[0].config.Dir, "logs", fmt.Sprintf("workflow-%d.musterlog", id))
	}
	require.NoError(t, servers[0].Close())
	call(t, servers[1], &messages.ForgetRequest{Id: gone})
	require.FileExists(t, logOf(gone))

	servers[0] = servers[0].reopen(t)
	eventually(t, "the log is deleted", func() bool {
		_, err := os.Stat(logOf(gone))
		return os.IsNotExist(err)
	})
	require.FileExists(t, logOf(kept))
	_, _, err := readLog(t, servers[0], gone, attempt)
	requireRefusal(t, err, messages.Refusal_CODE_FORGOTTEN, "forgotten")
}

func TestAReplacedTokenStopsWorkingEverywhere(t *testing.T) {
	t.Parallel()
	servers := leaderFirst(t, openServers(t, 3))
	old := map[string]string{}
	for _, kind := range []string{"client", "worker", "server"} {
		old[kind] = servers[0].token(t, kind)
	}
	config, worked := smallWorker("w"), make(chan error, 1)
	config.Token = old["worker"]
	go func() { worked <- cluster.Work(testContext(t), config) }()
	id, _ := run(t, servers[0], shell("true"))
	require.NoError(t, servers[2].Close())

	client := servers[0].connect(t, cluster.Servers(servers[1].Addr()))
	_, err := messages.Call(testContext(t), client, &messages.RotateTokenRequest{Kind: "client"})
	requireRefusal(t, err, denied, "use server.token")
	admin, err := cluster.Connect(testContext(t), old["server"], cluster.Servers(servers[1].Addr()))
	require.NoError(t, err)
	defer func() { require.NoError(t, admin.Close()) }()

	var rotated *messages.RotateTokenResponse
	err = messages.Stream(testContext(t), client, &messages.EventsRequest{}, func(*messages.EventsResponse) error {
		rotated = call(t, admin, &messages.RotateTokenRequest{Kind: "client"})
		return nil
	})
	requireRefusal(t, err, denied, "replaced")
	assert.Equal(t, []string{servers[2].Addr()}, rotated.Unreached)
	assert.Empty(t, worked)
	call(t, admin, &messages.RotateTokenRequest{Kind: "worker"})
	requireRefusal(t, <-worked, denied, "replaced")
	call(t, admin, &messages.RotateTokenRequest{Kind: "server"})

	servers[2] = servers[2].reopen(t)
	for _, server := range servers {
		for _, kind := range []string{"client", "server"} {
			_, err := cluster.Connect(testContext(t), old[kind], cluster.Servers(server.Addr()))
			requireRefusal(t, err, denied, "replaced")
		}
		eventually(t, "the token files are rewritten", func() bool { return server.token(t, "client") == rotated.Token+"\n" })
		require.NoError(t, lookUp(t, server.connect(t, cluster.Servers(server.Addr())), id))
	}
	servers[0].work(t, smallWorker("new"))
	run(t, servers[2], shell("true"))
}

func TestARestoredClusterLearnsOfALaterTokenFromItsHolder(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	path, _ := backUp(t, server)
	leaked := server.token(t, "client")
	call(t, server, &messages.RotateTokenRequest{Kind: "client"})
	restored := restoreAt(t, "127.0.0.1:0", path)
	server.connect(t, cluster.Servers(restored.Addr()))
	_, err := cluster.Connect(testContext(t), leaked, cluster.Servers(restored.Addr()))
	requireRefusal(t, err, denied, "replaced")
}

func (n node) fetch(t testing.TB, path string) (status int, body string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + n.MetricsAddr() + path)
	require.NoError(t, err)
	defer func() { require.NoError(t, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestMetricsCountTheWorkInAFixedNumberOfSeries(t *testing.T) {
	t.Parallel()
	config := serverConfig()
	config.MetricsListen = "127.0.0.1:0"
	server := open(t, config)
	_, idle := server.fetch(t, "/metrics")

	server.work(t, smallWorker("w"))
	id, _ := run(t, server, shell("true"))
	run(t, server, shell("false"))
	call(t, server, &messages.ForgetRequest{Id: id})
	awaitOutput(t, server, submit(t, server, shell("echo started; "+newGate(t).String())), "started")
	_, busy := server.fetch(t, "/metrics")
	for _, line := range []string{
		`leader 1`, `jobs{state="running"} 1`, `jobs{state="waiting"} 0`, `jobs_finished_total{state="failed"} 1`, `workflows_running 1`,
		`workflows_ended_total{state="succeeded"} 1`, `workflows_forgotten_total 1`, `pool_cpus 4`, `pool_used_cpus 1`,
	} {
		assert.Contains(t, busy, "\nmuster_"+line+"\n")
	}
	assert.Equal(t, strings.Count(idle, "\n"), strings.Count(busy, "\n"))
	for line := range strings.Lines(busy) {
		assert.Regexp(t, `^(# \w+ )?(muster|go|process)_`, line)
	}
	for _, name := range []string{"go_goroutines", "go_memstats_heap_inuse_bytes", "process_cpu_seconds_total", "process_open_fds"} {
		assert.Contains(t, busy, "\n"+name+" ")
		assert.Contains(t, busy, "\nmuster_"+name+" ")
	}
}

func TestAServerWithNoQuorumIsHealthyButNotReady(t *testing.T) {
	t.Parallel()
	first := open(t, serverConfig())
	second := open(t, cluster.Config{Listen: "127.0.0.1:0", NoWorker: true, Join: first.token(t, "server"), MetricsListen: "127.0.0.1:0"})
	readiness := func(want int) func() bool {
		return func() bool {
			status, _ := second.fetch(t, "/readyz")
			return status == want
		}
	}
	eventually(t, "it is ready", readiness(http.StatusOK))
	require.NoError(t, first.Close())
	eventually(t, "it is not ready", readiness(http.StatusServiceUnavailable))
	status, _ := second.fetch(t, "/healthz")
	assert.Equal(t, http.StatusOK, status)
}
