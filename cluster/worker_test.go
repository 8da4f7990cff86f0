package cluster_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestOutputCanBeReadAsSoonAsAJobHasEnded(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	server.work(t, smallWorker("w"))
	remote := server.connect(t)
	items := &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: 100}}}}
	id := submit(t, remote, &messages.Step{Name: "echo", Run: []string{"echo", "{}"}, Each: items})
	seen := 0
	err := cluster.Watch(testContext(t), remote, &messages.WatchRequest{Workflow: ref(id), WithJobs: true}, nil, func(r *messages.WatchResponse) error {
		for _, job := range r.Jobs {
			assert.Equal(t, fmt.Sprintln(job.Index), stdoutOf(t, remote, id, job.Attempts[0]))
			seen++
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, 100, seen)
}

func TestOutputLargerThanEveryBufferArrivesWhole(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	server.work(t, smallWorker("w"))
	const lines = 1_500_000
	var want strings.Builder
	for i := range lines {
		fmt.Fprintln(&want, i+1)
	}
	id, attempt := run(t, server, shell(fmt.Sprintf("seq -f %%.0f %d; echo done >&2", lines)))
	stdout, stderr, err := readLog(t, server.connect(t), id, attempt)
	require.NoError(t, err)
	assert.Equal(t, sha256.Sum256([]byte(want.String())), sha256.Sum256([]byte(stdout)))
	assert.Equal(t, "done\n", stderr)
}

func TestAWorkerThatIsCutOffDeliversItsOutputAndResultLater(t *testing.T) {
	t.Parallel()
	server, g, finished := open(t, serverConfig()), newGate(t), newGate(t)
	network := newProxy(t, server.Addr())
	worker := smallWorker("w")
	worker.Servers = []string{network.address}
	server.work(t, worker)
	id := submit(t, server, shell(fmt.Sprintf("echo before; %s; head -c 5000000 /dev/zero; touch '%s'", g, string(finished))))
	awaitOutput(t, server, id, "before")

	network.down.Store(true)
	network.cut()
	g.open(t)
	eventually(t, "the job ends while its worker is cut off", func() bool {
		_, err := os.Stat(string(finished))
		return err == nil
	})
	network.down.Store(false)

	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, server, id).State)
	attempts := jobsOf(t, server, id)[0].Attempts
	require.Len(t, attempts, 1)
	assert.Equal(t, len("before\n")+5_000_000, len(stdoutOf(t, server, id, attempts[0])))
}

func TestAWorkerThatStopsHandsItsJobToAnother(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	stop := server.work(t, smallWorker("first"))
	id := submit(t, server, shell(`echo up; [ $MUSTER_WORKER = second ] || exec sleep 1000`))
	awaitOutput(t, server, id, "up")
	stop()
	server.work(t, smallWorker("second"))
	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, server, id).State)
	first := jobsOf(t, server, id)[0].Attempts[0]
	assert.Equal(t, messages.Outcome_OUTCOME_HANDED_BACK, first.Outcome)
	assert.Equal(t, "up\n", stdoutOf(t, server, id, first))
}

func TestASecondWorkerOfTheSameNameIsRefused(t *testing.T) {
	t.Parallel()
	config := serverConfig()
	config.NoWorker, config.Worker = false, smallWorker("taken")
	server := open(t, config)
	assert.Equal(t, "127.0.0.1", call(t, server, &messages.ListWorkersRequest{}).Workers[0].Info.Address)

	worker := smallWorker("taken")
	worker.Token = server.token(t, "worker")
	requireRefusal(t, cluster.Work(testContext(t), worker), messages.Refusal_CODE_DENIED, "already running")

	// Had it become a voter first, its failure would have cost the cluster its quorum.
	_, err := cluster.Open(testContext(t), cluster.Config{Listen: "127.0.0.1:0", Join: server.token(t, "server"), Worker: worker})
	requireRefusal(t, err, messages.Refusal_CODE_DENIED, "already running")
	assert.Len(t, call(t, server, &messages.ListServersRequest{}).Servers, 1)
}

func TestJobsSeeNoToken(t *testing.T) {
	server := open(t, serverConfig())
	t.Setenv("MUSTER_TOKEN", "anything")
	t.Setenv("HEADER", "Authorization: Bearer "+server.token(t, "client"))
	t.Setenv("HARMLESS", "kept")
	server.work(t, smallWorker("w"))
	id, attempt := run(t, server, shell(`echo "$MUSTER_TOKEN|$HEADER|$HARMLESS"`))
	assert.Equal(t, "||kept\n", stdoutOf(t, server, id, attempt))
}
