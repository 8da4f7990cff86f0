package cluster_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestNodesShareTheCallersActorSystemAndLeaveItRunning(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	defer system.Shutdown()
	var nodes []node
	for range 3 {
		nodes = append(nodes, open(t, cluster.Config{System: system, Worker: smallWorker("same"), Funcs: []cluster.Handler{halve}}))
	}
	for i, n := range nodes {
		w := world{t, n, testContext(t)}
		require.Same(t, system, n.ActorSystem())
		require.Equal(t, i, resultOf(w, started(w, halve, 2*i, cluster.Key("same"))))
		require.NoError(t, n.Close())
	}
	pid, received := inbox[string](system)
	system.Root.Send(pid, "still here")
	require.Equal(t, "still here", nextIn(t, received))
}

func TestCloseStopsFunctionsAndLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	notes.Clear()
	n, err := cluster.Open(t.Context(), cluster.Config{Funcs: []cluster.Handler{obedient, hanging}})
	require.NoError(t, err)
	w := world{t, n, context.Background()}
	future := started(w, obedient, 0, hanging.With(0))
	pid, _ := inbox[string](n.ActorSystem())
	subscribeAll := func() (errs [4]error) {
		_, errs[0] = n.SubscribeCancellation(future.ID(), pid)
		_, errs[1] = n.SubscribeEvents(pid)
		_, errs[2] = cluster.OnCancel(w.ctx, n, future.ID(), func(*messages.Cancelled) {})
		_, errs[3] = cluster.OnEvents(w.ctx, n, func(*messages.EventsResponse) {})
		return errs
	}
	require.Zero(t, subscribeAll())
	waited := make(chan error, 1)
	go func() { waited <- future.Run.Wait(w.ctx) }()
	w.note("started")
	w.note("hangs")

	require.NoError(t, n.Close())
	require.NoError(t, n.Close())
	require.ErrorIs(t, w.note("cause").(error), cluster.ErrHandedBack)
	require.ErrorIs(t, nextIn(t, waited), cluster.ErrClosed)
	_, err = obedient.Submit(w.ctx, n, 0)
	require.ErrorIs(t, err, cluster.ErrClosed)
	require.ErrorIs(t, future.Cancel(w.ctx, ""), cluster.ErrClosed)
	for _, err := range subscribeAll() {
		require.ErrorIs(t, err, cluster.ErrClosed)
	}
}

const (
	doomedDirVariable   = "MUSTER_TEST_DOOMED_DIR"
	batchSize, doneSize = 40, 25
)

func mapOnce(t *testing.T, dir string, visit func(ctx context.Context, n int)) *cluster.Batch[int] {
	double := cluster.Func("double", func(ctx context.Context, n int) (int, error) {
		visit(ctx, n)
		return 2 * n, nil
	})
	inputs := make([]int, batchSize)
	for i := range inputs {
		inputs[i] = i
	}
	n := open(t, cluster.Config{Dir: dir, Funcs: []cluster.Handler{double}, Worker: cluster.WorkerConfig{CPUs: batchSize}})
	batch, err := double.Map(testContext(t), n, inputs, cluster.Key("batch"))
	require.NoError(t, err)
	return batch
}

func TestAKilledProgramRedoesNothingThatWasCommitted(t *testing.T) {
	if dir := os.Getenv(doomedDirVariable); dir != "" {
		batch, done := mapOnce(t, dir, func(ctx context.Context, n int) {
			if n >= doneSize {
				<-ctx.Done()
			}
		}), 0
		t.Fatal(batch.Each(testContext(t), func(int, int, error) error {
			done++
			if done == doneSize {
				fmt.Println("kill me")
			}
			return nil
		}))
	}
	dir := t.TempDir()
	doomed := exec.CommandContext(testContext(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	doomed.Env = append(os.Environ(), doomedDirVariable+"="+dir)
	out, err := doomed.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, doomed.Start())
	for lines := bufio.NewScanner(out); lines.Scan() && lines.Text() != "kill me"; {
		t.Log(lines.Text())
	}
	require.NoError(t, doomed.Process.Kill())
	require.Error(t, doomed.Wait())

	results, err := mapOnce(t, dir, func(_ context.Context, n int) {
		if n < doneSize {
			t.Errorf("job %d ran again", n)
		}
	}).Wait(testContext(t))
	require.NoError(t, err)
	require.Len(t, results, batchSize)
	for i, result := range results {
		require.Equal(t, 2*i, result)
	}
}
