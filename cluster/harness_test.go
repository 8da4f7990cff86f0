package cluster_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestMain(m *testing.M) {
	cluster.Main()
	goleak.VerifyTestMain(m)
}

// hangLimit turns a hang into a failure. No test should come near it.
const hangLimit = time.Minute

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, hangLimit, 5*time.Millisecond, what)
}

func testLogger(t *testing.T) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: t.Output(), Level: hclog.Info})
}

// smallWorker is the same on every machine.
func smallWorker(name string) cluster.WorkerConfig {
	return cluster.WorkerConfig{Name: name, CPUs: 4, Memory: 1 << 30, GPUIDs: []string{}, Commands: true}
}

// node is a node with its directory.
type node struct {
	*cluster.Node
	config cluster.Config
}

func open(t *testing.T, config cluster.Config) node {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the tests' commands need a Unix shell")
	}
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	config.Logger = testLogger(t)
	n, err := cluster.Open(testContext(t), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return node{n, config}
}

func openPrivate(t *testing.T) node {
	t.Helper()
	return open(t, cluster.Config{Worker: smallWorker("")})
}

// serverConfig is that of a server with no worker, which takes no account of a busy machine.
func serverConfig() cluster.Config {
	return cluster.Config{Listen: "127.0.0.1:0", NoWorker: true, Settings: &messages.Settings{MinQuality: proto.Float64(0)}}
}

func openServers(t *testing.T, count int) []node {
	t.Helper()
	return open(t, serverConfig()).growTo(t, count)
}

// growTo gives a lone server and those that have joined it.
func (n node) growTo(t *testing.T, count int) []node {
	t.Helper()
	servers := []node{n}
	for len(servers) < count {
		servers = append(servers, open(t, cluster.Config{Listen: "127.0.0.1:0", NoWorker: true, Join: servers[0].token(t, "server")}))
	}
	eventually(t, "the tokens name every server", func() bool {
		return strings.Count(servers[0].token(t, "client"), "127.0.0.1:") == count
	})
	return servers
}

// reopen starts a closed server again, with only its directory and its address.
func (n node) reopen(t *testing.T) node {
	t.Helper()
	return open(t, cluster.Config{Dir: n.config.Dir, Listen: n.Addr(), NoWorker: n.config.NoWorker, Worker: n.config.Worker})
}

func (n node) token(t *testing.T, kind string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(n.config.Dir, kind+".token"))
	require.NoError(t, err)
	return string(text)
}

func (n node) connect(t *testing.T, options ...cluster.ConnectOption) *cluster.Remote {
	t.Helper()
	remote, err := cluster.Connect(testContext(t), n.token(t, "client"), options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, remote.Close()) })
	return remote
}

// work runs a worker until stop is called or the test ends.
func (n node) work(t *testing.T, config cluster.WorkerConfig) (stop func()) {
	t.Helper()
	config.Token, config.Logger = n.token(t, "worker"), testLogger(t)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := cluster.Work(ctx, config); err != nil {
			t.Errorf("worker %s: %v", config.Name, err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

func call[R proto.Message](t *testing.T, client cluster.Client, request messages.Request[R]) R {
	t.Helper()
	response, err := messages.Call(testContext(t), client, request)
	require.NoError(t, err)
	return response
}

func shell(script string) *messages.Step {
	return &messages.Step{Name: "step", Run: []string{"sh", "-c", script}}
}

func workflowOf(steps ...*messages.Step) *messages.SubmitRequest {
	return &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: steps}}
}

func ref(id int64) *messages.WorkflowRef { return &messages.WorkflowRef{Id: id} }

func submit(t *testing.T, client cluster.Client, steps ...*messages.Step) int64 {
	t.Helper()
	response, err := cluster.Submit(testContext(t), client, workflowOf(steps...))
	require.NoError(t, err)
	return response.Id
}

func wait(t *testing.T, client cluster.Client, id int64) (last *messages.WorkflowStatus) {
	t.Helper()
	err := cluster.Watch(testContext(t), client, &messages.WatchRequest{Workflow: ref(id)}, nil, func(r *messages.WatchResponse) error {
		last = r.Status
		return nil
	})
	require.NoError(t, err)
	return last
}

func jobsOf(t *testing.T, client cluster.Client, id int64) []*messages.Job {
	t.Helper()
	return call(t, client, &messages.ListJobsRequest{Workflow: ref(id), WithResults: true}).Jobs
}

// run gives the last attempt at a step of one job, once it has ended.
func run(t *testing.T, client cluster.Client, step *messages.Step) (id int64, attempt *messages.Attempt) {
	t.Helper()
	id = submit(t, client, step)
	wait(t, client, id)
	attempts := jobsOf(t, client, id)[0].Attempts
	return id, attempts[len(attempts)-1]
}

func readLog(t *testing.T, client cluster.Client, id int64, attempt *messages.Attempt) (stdout, stderr string, err error) {
	t.Helper()
	streams := map[bool]*strings.Builder{false: {}, true: {}}
	request := &messages.ReadLogRequest{Workflow: id, Attempt: attempt.Id, Size: attempt.LogBytes}
	err = messages.Stream(testContext(t), client, request, func(r *messages.ReadLogResponse) error {
		streams[r.Stderr].Write(r.Data)
		return nil
	})
	return streams[false].String(), streams[true].String(), err
}

func stdoutOf(t *testing.T, client cluster.Client, id int64, attempt *messages.Attempt) string {
	t.Helper()
	stdout, _, err := readLog(t, client, id, attempt)
	require.NoError(t, err)
	return stdout
}

// awaitOutput returns once the latest attempt at a workflow's first job has printed the text.
func awaitOutput(t *testing.T, client cluster.Client, id int64, text string) {
	t.Helper()
	eventually(t, "the job prints "+text, func() bool {
		attempts := jobsOf(t, client, id)[0].Attempts
		return len(attempts) > 0 && strings.Contains(stdoutOf(t, client, id, attempts[len(attempts)-1]), text)
	})
}

// gate holds a job's script until the test opens it.
type gate string

func newGate(t *testing.T) gate { return gate(filepath.Join(t.TempDir(), "gate")) }

func (g gate) String() string { return "until [ -e '" + string(g) + "' ]; do sleep 0.02; done" }

func (g gate) open(t *testing.T) { require.NoError(t, os.WriteFile(string(g), nil, 0o600)) }

func requireRefusal(t *testing.T, err error, code messages.Refusal_Code, words string) {
	t.Helper()
	require.ErrorContains(t, err, words)
	require.Equal(t, code, messages.CodeOf(err), "%v", err)
}
