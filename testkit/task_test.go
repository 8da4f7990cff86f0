package testkit_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/testkit"
)

func start(sim *testkit.Sim, body func(ctx context.Context) error) (*testkit.Pool, *cluster.Future[int]) {
	f := cluster.Func("f", func(ctx context.Context, n int) (int, error) { return n, body(ctx) })
	pool := sim.Cluster(testkit.Funcs(f))
	future, err := f.Submit(sim.Context(), pool, 1)
	require.NoError(sim, err)
	return pool, future
}

var waysToWait = map[string]func(context.Context){
	"its context": func(ctx context.Context) { <-ctx.Done() },
	"a derived context": func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		<-ctx.Done()
	},
	"a select": func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-make(chan int):
		}
	},
	"a sleep": func(ctx context.Context) { _ = cluster.Sleep(ctx, testkit.Forever) },
}

func TestAFunctionCanWaitToBeCancelled(t *testing.T) {
	for name, wait := range waysToWait {
		t.Run(name, func(t *testing.T) {
			var hashes [2]string
			for i := range hashes {
				testkit.Explore(t, 3, func(sim *testkit.Sim) {
					var cause error
					_, future := start(sim, func(ctx context.Context) error {
						wait(ctx)
						cause = context.Cause(ctx)
						return cluster.Sleep(context.WithoutCancel(ctx), time.Second)
					})
					sim.Advance(time.Minute)
					require.NoError(sim, cause)
					require.NoError(sim, future.Cancel(sim.Context(), "enough"))
					require.ErrorIs(sim, future.Run.Wait(sim.Context()), cluster.ErrCancelled)
					require.ErrorIs(sim, cause, cluster.ErrCancelled)
					hashes[i] += sim.TraceHash()
				})
			}
			require.Equal(t, hashes[0], hashes[1])
		})
	}
}

func TestARunLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, wait := range waysToWait {
		err := testkit.Run(1, func(sim *testkit.Sim) {
			pool, future := start(sim, func(ctx context.Context) error {
				wait(ctx)
				return nil
			})
			sim.Go(func() { _, _ = future.Wait(sim.Context()) })
			sim.Advance(time.Second)
			pool.Worker(0).Restart()
			_, _ = future.Wait(sim.Context())
		})
		require.Regexp(t, `(?s)stuck waiting.*job 1 of step "f" on w1 waits for`, err)
	}
}

func TestTheWatchdogPrintsTheStackOfAFunctionThatBlocks(t *testing.T) {
	outside := make(chan struct{})
	defer close(outside)
	err := testkit.Run(1, func(sim *testkit.Sim) {
		start(sim, func(ctx context.Context) error {
			<-outside
			return cluster.Sleep(ctx, time.Second)
		})
		sim.Advance(time.Second)
	})
	require.Regexp(t, `(?s)job 1 of step "f" on w1 has blocked on something outside.*task_test.go`, err)
}

func TestAFunctionThatWakesByItselfFailsTheRun(t *testing.T) {
	err := testkit.Run(1, func(sim *testkit.Sim) {
		outside, gone := make(chan struct{}), make(chan struct{})
		_, future := start(sim, func(ctx context.Context) error {
			defer close(gone)
			select {
			case <-ctx.Done():
			case <-outside:
			}
			return cluster.Checkpoint(ctx, 1)
		})
		sim.Advance(time.Second)
		close(outside)
		<-gone
		_, _ = future.Wait(sim.Context())
	})
	// Its goroutine may not have quite ended by the time that the wait counts as stuck.
	require.Regexp(t, `(?s)(was woken by something outside|another channel does not count).*task_test.go`, err)
}

func TestAFunctionCanWaitForAnother(t *testing.T) {
	testkit.Explore(t, 10, func(sim *testkit.Sim) {
		var pool *testkit.Pool
		outer := cluster.Func("outer", func(ctx context.Context, n int) (int, error) {
			inner, err := Square.Submit(ctx, pool, n, cluster.Key(cluster.Attempt(ctx).Key))
			if err != nil {
				return 0, err
			}
			return inner.Wait(ctx)
		}, cluster.CPUs(0))
		pool = sim.Cluster(testkit.Funcs(outer, Square), testkit.JobsTake(time.Minute))
		future, _ := outer.Submit(sim.Context(), pool, 7)
		sim.Advance(90 * time.Second)
		pool.Worker(0).Restart()
		pool.RestartLeader()
		n, err := future.Wait(sim.Context())
		require.NoError(sim, err)
		require.Equal(sim, 49, n)
	})
}
