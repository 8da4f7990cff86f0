package cluster_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

const (
	succeeded  = messages.Outcome_OUTCOME_SUCCEEDED
	handedBack = messages.Outcome_OUTCOME_HANDED_BACK
)

func (w world) outcomesOf(id int64) (outcomes []messages.Outcome) {
	for _, attempt := range w.firstJob(id).Attempts {
		outcomes = append(outcomes, attempt.Outcome)
	}
	return outcomes
}

// untilNoWorkerAccepts returns once the leader has heard that its only worker is on its way out.
func (w world) untilNoWorkerAccepts() {
	w.until("the worker stops accepting", func() bool {
		list, err := messages.Call(w.ctx, w, &messages.ListWorkersRequest{})
		require.NoError(w, err)
		return !list.Workers[0].Accepting
	})
}

// heldJob is a function that runs until it is released, or until its context ends if its input says that it heeds that.
type heldJob struct {
	*cluster.Function[bool, string]
	entered, release chan struct{}
}

func newHeldJob() heldJob {
	h := heldJob{entered: make(chan struct{}, 10), release: make(chan struct{})}
	h.Function = cluster.Func("held", func(ctx context.Context, heeds bool) (string, error) {
		var done <-chan struct{}
		if heeds {
			done = ctx.Done()
		}
		h.entered <- struct{}{}
		select {
		case <-h.release:
			return "whole", nil
		case <-done:
			return "half", nil
		}
	})
	return h
}

func (h heldJob) worker() cluster.WorkerConfig {
	worker := smallWorker("w")
	worker.Funcs = []cluster.Handler{h}
	return worker
}

func inBackground(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

func TestANodeThatShutsDownFinishesItsJobsAndStartsNoMore(t *testing.T) {
	t.Parallel()
	held := newHeldJob()
	n := open(t, cluster.Config{Worker: held.worker()})
	w := world{t, n, testContext(t)}
	running := started(w, held.Function, true)
	<-held.entered
	shutdown := inBackground(func() error { return n.Shutdown(w.ctx) })
	w.untilNoWorkerAccepts()
	late := started(w, held.Function, true)
	waiting := make(chan struct{})
	signal := sync.OnceFunc(func() { close(waiting) })
	waited := inBackground(func() error {
		return cluster.Watch(w.ctx, n, &messages.WatchRequest{Workflow: ref(running.ID())}, nil, func(*messages.WatchResponse) error {
			signal()
			return nil
		})
	})
	<-waiting
	close(held.release)
	require.NoError(t, <-shutdown)
	require.NoError(t, <-waited)
	require.NoError(t, n.Err())
	require.NoError(t, n.Shutdown(w.ctx))
	require.Empty(t, held.entered)

	w.Client = open(t, cluster.Config{Dir: n.config.Dir, NoWorker: true})
	require.Equal(t, []messages.Outcome{succeeded}, w.outcomesOf(running.ID()))
	require.Empty(t, w.outcomesOf(late.ID()))
}

func TestAWorkerThatRunsOutOfTimeKeepsOnlyWholeResults(t *testing.T) {
	t.Parallel()
	held := newHeldJob()
	server := open(t, serverConfig())
	w := world{t, server, testContext(t)}
	config := held.worker()
	config.Token = server.token(t, "worker")
	worker, err := cluster.StartWorker(w.ctx, config)
	require.NoError(t, err)
	deaf := started(w, held.Function, false)
	<-held.entered
	heeding := started(w, held.Function, true)
	<-held.entered

	patience, giveUp := context.WithCancel(w.ctx)
	shutdown := inBackground(func() error { return worker.Shutdown(patience) })
	w.untilNoWorkerAccepts()
	giveUp()
	w.until("a job is handed back", func() bool { return w.outcomesOf(heeding.ID())[0] == handedBack })
	close(held.release)
	require.ErrorIs(t, <-shutdown, context.Canceled)
	require.NoError(t, worker.Err())
	require.NoError(t, worker.Close())
	require.Equal(t, "whole", resultOf(w, deaf))
}

var doze = cluster.Func("doze", func(ctx context.Context, d time.Duration) (int, error) {
	return cluster.Attempt(ctx).Number, cluster.Sleep(ctx, d)
})

func TestShutdownInVirtualTime(t *testing.T) {
	scenario := func(name string, run func(*testkit.Sim, *testkit.Pool, world)) {
		t.Run(name, func(t *testing.T) {
			testkit.Explore(t, 5, func(sim *testkit.Sim) {
				pool := sim.Cluster(testkit.Like(testkit.Machine{CPUs: 2}), testkit.Funcs(doze))
				run(sim, pool, world{sim, pool, sim.Context()})
			})
		})
	}
	scenario("what outlasts the patience is handed back", func(sim *testkit.Sim, pool *testkit.Pool, w world) {
		short, long := started(w, doze, 20*time.Second), started(w, doze, time.Hour)
		sim.Advance(time.Second)
		pool.Worker(0).ShutdownWithin(time.Minute)
		pool.Worker(0).Panic()
		sim.Advance(59 * time.Second)
		require.Equal(w, 1, pool.Worker(0).Running())
		sim.Advance(2 * time.Second)
		require.Equal(w, []messages.Outcome{succeeded}, w.outcomesOf(short.ID()))
		require.Equal(w, []messages.Outcome{handedBack}, w.outcomesOf(long.ID()))
	})
	scenario("a result waits for a leader", func(sim *testkit.Sim, pool *testkit.Pool, w world) {
		job := started(w, doze, 5*time.Second)
		sim.Advance(time.Second)
		pool.CrashLeader()
		pool.Worker(0).ShutdownWithin(time.Hour)
		sim.Advance(time.Minute)
		pool.StartLeader()
		require.Equal(w, 1, resultOf(w, job))
		sim.Advance(time.Second)
		require.Equal(w, messages.WorkerState_WORKER_STATE_OFFLINE, w.workerState())
	})
	scenario("jobs that were sent ahead go back as if they had not been", func(sim *testkit.Sim, pool *testkit.Pool, w world) {
		naps := make([]time.Duration, 200)
		for i := range naps {
			naps[i] = time.Millisecond
		}
		batch, err := doze.Map(w.ctx, w, naps)
		require.NoError(w, err)
		sim.Advance(50 * time.Millisecond)
		pool.Worker(0).ShutdownWithin(time.Hour)
		sim.Advance(100 * time.Millisecond)
		require.Equal(w, messages.WorkerState_WORKER_STATE_OFFLINE, w.workerState())
		pool.Worker(0).Start()
		attempts, err := batch.Wait(w.ctx)
		require.NoError(w, err)
		require.NotContains(w, attempts, 2)
	})
}

func (w world) workerState() messages.WorkerState {
	list, err := messages.Call(w.ctx, w, &messages.ListWorkersRequest{})
	require.NoError(w, err)
	return list.Workers[0].State
}

func TestASuccessSurvivesAHandBackOnlyIfTheFunctionCannotHaveNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		run  func(context.Context) error
		want messages.Outcome
	}{
		"it never looks":          {func(context.Context) error { time.Sleep(2 * time.Second); return nil }, succeeded},
		"it looked only before":   {func(ctx context.Context) error { err := ctx.Err(); time.Sleep(2 * time.Second); return err }, succeeded},
		"it looks afterwards":     {func(ctx context.Context) error { time.Sleep(2 * time.Second); _ = context.Cause(ctx); return nil }, handedBack},
		"it waits for the end":    {func(ctx context.Context) error { <-ctx.Done(); return nil }, handedBack},
		"it fails without a look": {func(context.Context) error { time.Sleep(2 * time.Second); return errors.New("no") }, handedBack},
	} {
		t.Run(name, func(t *testing.T) {
			f := cluster.Func("f", func(ctx context.Context, _ int) (int, error) { return 0, c.run(ctx) })
			testkit.Check(t, 1, func(sim *testkit.Sim) {
				pool := sim.Cluster(testkit.Funcs(f))
				w := world{sim, pool, sim.Context()}
				future := started(w, f, 0)
				sim.Advance(time.Second)
				pool.Worker(0).Shutdown()
				sim.Advance(2 * time.Second)
				require.Equal(w, []messages.Outcome{c.want}, w.outcomesOf(future.ID()))
				require.NoError(w, future.Cancel(w.ctx, "enough"))
			})
		})
	}
}

// awaitDozes waits for a child for each of its inputs, and gives its own attempt's number.
var awaitDozes = cluster.Func("await-dozes", func(ctx context.Context, naps []time.Duration) (int, error) {
	children, err := doze.Map(ctx, cluster.ClientOf(ctx), naps)
	if err != nil {
		return 0, err
	}
	_, err = children.Wait(ctx)
	return cluster.Attempt(ctx).Number, err
})

func TestShutdownWaitsForAParentOnlyWhileItsChildrenRun(t *testing.T) {
	for name, c := range map[string]struct {
		naps    []time.Duration
		attempt int
	}{
		"its only child is running": {[]time.Duration{10 * time.Second}, 1},
		"one has yet to start":      {[]time.Duration{10 * time.Second, 10 * time.Second}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Explore(t, 5, func(sim *testkit.Sim) {
				pool := sim.Cluster(testkit.Funcs(awaitDozes, doze))
				w := world{sim, pool, sim.Context()}
				parent := started(w, awaitDozes, c.naps)
				sim.Advance(time.Second)
				pool.Worker(0).ShutdownWithin(time.Hour)
				sim.Advance(11 * time.Second)
				require.Equal(w, messages.WorkerState_WORKER_STATE_OFFLINE, w.workerState())
				pool.Worker(0).Start()
				require.Equal(w, c.attempt, resultOf(w, parent))
				require.Equal(w, []messages.Outcome{succeeded}, w.outcomesOf(parent.ID()+1))
			})
		})
	}
}

func TestShutdownLetsACommandFinish(t *testing.T) {
	t.Parallel()
	n, g := openPrivate(t), newGate(t)
	w := world{t, n, testContext(t)}
	id := submit(t, n, shell("echo up; "+g.String()))
	awaitOutput(t, n, id, "up")
	shutdown := inBackground(func() error { return n.Shutdown(w.ctx) })
	w.untilNoWorkerAccepts()
	g.open(t)
	require.NoError(t, <-shutdown)

	w.Client = open(t, cluster.Config{Dir: n.config.Dir, NoWorker: true})
	require.Equal(t, []messages.Outcome{succeeded}, w.outcomesOf(id))
}
