package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestPrivateNodeRunsABatchAndKeepsItsOutput(t *testing.T) {
	t.Parallel()
	n := openPrivate(t)
	items := &messages.Each{Sources: []*messages.Source{{Values: []string{"a b", "\xff", "$(x)"}}}}
	id := submit(t, n, &messages.Step{Name: "echo", Run: []string{"printf", "%s", "{}"}, Each: items})
	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, n, id).State)
	for i, job := range jobsOf(t, n, id) {
		assert.Equal(t, items.Sources[0].Values[i], stdoutOf(t, n, id, job.Attempts[0]))
	}
	assert.Empty(t, n.Addr())
	assert.NoFileExists(t, filepath.Join(n.config.Dir, "client.token"))
}

func TestOneStepsOutputIsAnothersInput(t *testing.T) {
	t.Parallel()
	n := openPrivate(t)
	id := submit(t, n,
		&messages.Step{Name: "list", Run: []string{"seq", "3"}},
		&messages.Step{Name: "each", Run: []string{"echo", "<{}>"}, Each: &messages.Each{From: "list"}},
		&messages.Step{Name: "join", Run: []string{"cat"}, Gather: []string{"each"}})
	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, n, id).State)
	assert.Equal(t, "<1>\n<2>\n<3>\n", stdoutOf(t, n, id, jobsOf(t, n, id)[4].Attempts[0]))
}

func TestAFileThatAppearsCancels(t *testing.T) {
	t.Parallel()
	n, stop := openPrivate(t), newGate(t)
	request := workflowOf(shell("echo up; exec sleep 1000"))
	request.Workflow.CancelWhen = &messages.Detector{File: string(stop), Interval: durationpb.New(5 * time.Millisecond)}
	id := call(t, n, request).Id
	awaitOutput(t, n, id, "up")
	stop.open(t)
	status := wait(t, n, id)
	assert.Equal(t, messages.State_STATE_CANCELLED, status.State)
	assert.Contains(t, status.Reason, string(stop))
}

func TestCloseHandsJobsBackAndTheNextNodeRunsThem(t *testing.T) {
	t.Parallel()
	n, g := openPrivate(t), newGate(t)
	id := submit(t, n, shell("echo up; "+g.String()))
	awaitOutput(t, n, id, "up")
	require.NoError(t, n.Close())
	g.open(t)

	n = open(t, n.config)
	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, n, id).State)
	assert.Equal(t, messages.Outcome_OUTCOME_HANDED_BACK, jobsOf(t, n, id)[0].Attempts[0].Outcome)
}

func TestCloseEndsCallsAndMayBeRepeated(t *testing.T) {
	t.Parallel()
	n := open(t, cluster.Config{NoWorker: true})
	id := submit(t, n, shell("true"))
	err := cluster.Watch(testContext(t), n, &messages.WatchRequest{Workflow: ref(id)}, nil, func(*messages.WatchResponse) error {
		return n.Close()
	})
	require.ErrorIs(t, err, cluster.ErrClosed)
	_, err = messages.Call(testContext(t), n, &messages.ListWorkflowsRequest{})
	require.ErrorIs(t, err, cluster.ErrClosed)
	<-n.Done()
	assert.NoError(t, n.Err())
}

func TestATemporaryDirectoryIsRemoved(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	n, err := cluster.Open(testContext(t), cluster.Config{})
	require.NoError(t, err)
	require.NoError(t, n.Close())
	left, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestNodesShareTheCallersActorSystem(t *testing.T) {
	t.Parallel()
	system := actors.NewSystem(hclog.NewNullLogger())
	defer system.Shutdown()
	config := cluster.Config{System: system, Worker: smallWorker("same")}
	first, second := open(t, config), open(t, config)
	assert.Same(t, system, first.ActorSystem())
	require.NoError(t, first.Close())
	_, attempt := run(t, second, shell("true"))
	assert.Equal(t, messages.Outcome_OUTCOME_SUCCEEDED, attempt.Outcome)
	require.NoError(t, second.Close())
	assert.False(t, system.IsStopped())
}

func TestAStoppedNodesDirectoryCanBeReadButNotChanged(t *testing.T) {
	t.Parallel()
	n := openPrivate(t)
	id, attempt := run(t, n, shell("echo kept"))
	_, err := cluster.Inspect(n.config.Dir)
	require.ErrorIs(t, err, cluster.ErrLocked)
	_, err = cluster.Open(testContext(t), n.config)
	require.ErrorIs(t, err, cluster.ErrLocked)
	require.NoError(t, n.Close())

	archive, err := cluster.Inspect(n.config.Dir)
	require.NoError(t, err)
	assert.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, archive, id).State)
	assert.Equal(t, "kept\n", stdoutOf(t, archive, id, attempt))
	outcomes := call(t, archive, &messages.WatchOutcomesRequest{Workflows: []int64{id, id + 1}}).Answers
	assert.Equal(t, messages.State_STATE_SUCCEEDED, outcomes[0].GetResponse().GetStatus().GetState())
	assert.Equal(t, messages.Refusal_CODE_NOT_FOUND, outcomes[1].GetRefusal().GetCode())
	_, err = cluster.Submit(testContext(t), archive, workflowOf(shell("true")))
	requireRefusal(t, err, messages.Refusal_CODE_CONFLICT, "no node is running")
	require.NoError(t, archive.Close())
	require.NoError(t, archive.Close())
	_, err = messages.Call(testContext(t), archive, &messages.ListWorkflowsRequest{})
	require.ErrorIs(t, err, cluster.ErrClosed)

	_, err = cluster.Inspect(t.TempDir())
	require.ErrorIs(t, err, cluster.ErrNoState)
}

func TestALogPastItsLimitIsCutAndNotReportedLost(t *testing.T) {
	t.Parallel()
	n := open(t, cluster.Config{Worker: smallWorker(""), MaxLog: 10})
	id, attempt := run(t, n, shell("seq 1000"))
	stdout, marker, err := readLog(t, n, id, attempt)
	require.NoError(t, err)
	assert.Equal(t, "1\n2\n3\n4\n5\n", stdout)
	assert.Contains(t, marker, "cut")

	rest := &messages.ReadLogRequest{Workflow: id, Attempt: attempt.Id, Size: attempt.LogBytes, Offset: int64(len(stdout + marker))}
	assert.Nil(t, call(t, n, rest))
}

func TestLargeTablesAreUploadedAndARepeatIsTheSameWorkflow(t *testing.T) {
	t.Parallel()
	remote := open(t, serverConfig()).connect(t)
	source := &messages.Source{Columns: []string{"n", "text"}}
	const rows = 30_000
	for i := range rows {
		source.Values = append(source.Values, fmt.Sprint(i+1), strings.Repeat("x", 80))
	}
	request := workflowOf(&messages.Step{Name: "wide", Run: []string{"echo", "{n}"}, Each: &messages.Each{Sources: []*messages.Source{source}}})
	request.Key = "wide"
	before := proto.CloneOf(request)

	first, err := cluster.Submit(testContext(t), remote, request)
	require.NoError(t, err)
	again, err := cluster.Submit(testContext(t), remote, request)
	require.NoError(t, err)
	assert.True(t, proto.Equal(before, request), "the request was changed")
	assert.True(t, again.Existing)
	assert.Equal(t, first.Id, again.Id)
	last := call(t, remote, &messages.ListJobsRequest{Workflow: ref(first.Id), Index: rows}).Jobs[0]
	assert.Equal(t, fmt.Sprint(rows), last.Params[0].Value)
	spec := call(t, remote, &messages.GetWorkflowRequest{Workflow: ref(first.Id), WithSpec: true}).Spec
	assert.NotNil(t, spec.Steps[0].Each.Sources[0].Upload)

	source.Values[1] = "other"
	_, err = cluster.Submit(testContext(t), remote, request)
	assert.Equal(t, messages.Refusal_CODE_CONFLICT, messages.CodeOf(err), "%v", err)
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	t.Parallel()
	for words, config := range map[string]cluster.Config{
		"cpus":             {Worker: cluster.WorkerConfig{CPUs: -1}},
		"slots":            {Worker: cluster.WorkerConfig{Slots: messages.MaxSlots + 1}},
		"printable":        {Worker: cluster.WorkerConfig{Name: "a\nb"}},
		"one to listen on": {Join: "anything"},
		"HOST:PORT":        {Listen: "7460"},
		"not a Muster":     {Listen: "127.0.0.1:0", Join: "server.token"},
		"minimum quality":  {Settings: &messages.Settings{MinQuality: proto.Float64(2)}},
	} {
		_, err := cluster.Open(testContext(t), config)
		assert.ErrorContains(t, err, words)
	}
}

func TestWhatIsNotARequestIsRefused(t *testing.T) {
	t.Parallel()
	n := open(t, cluster.Config{NoWorker: true})
	for _, request := range []proto.Message{nil, (*messages.SubmitRequest)(nil), &actor.PID{}} {
		requireRefusal(t, n.Do(testContext(t), request, nil), messages.Refusal_CODE_INVALID, "not a request")
	}
}
