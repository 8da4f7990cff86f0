package bench

import (
	"context"
	"errors"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/testkit"
)

func TestOneBadResultFailsAMeasurement(t *testing.T) {
	for _, c := range []struct {
		workload string
		result   int
		err      error
		want     string
	}{
		{"functions", 8, nil, ""},
		{"functions", 9, nil, "a result is 9, not 8"},
		{"functions", 8, errors.New("broken"), "broken"},
		{"chain", 8, nil, ""},
		{"chain", 9, nil, "the last result is 11, not 10"},
		{"chain", 8, errors.New("broken"), "broken"},
	} {
		testkit.Explore(t, 1, func(sim *testkit.Sim) {
			calls := 0
			standIn := cluster.Func("next", func(_ context.Context, n int) (int, error) {
				calls++
				if n == 7 {
					return c.result, c.err
				}
				return n + 1, nil
			})
			err := workloads[c.workload](sim.Context(), sim.Cluster(testkit.Funcs(standIn)), 10)
			if c.want != "" {
				require.ErrorContains(sim, err, c.want)
				return
			}
			require.NoError(sim, err)
			require.Equal(sim, 10, calls)
		})
	}
}

func TestEverySubmitRunsOnceAndHasItsResultChecked(t *testing.T) {
	const wrong = 2 * callers
	var calls atomic.Int64
	standIn := cluster.Func("request", func(_ context.Context, n int) (int, error) {
		calls.Add(1)
		if n == wrong {
			return 0, nil
		}
		return n + 1, nil
	})
	node, err := cluster.Open(t.Context(), cluster.Config{Funcs: []cluster.Handler{standIn}})
	require.NoError(t, err)
	defer func() { require.NoError(t, node.Close()) }()

	require.NoError(t, submits(t.Context(), node, wrong))
	require.EqualValues(t, wrong, calls.Load())
	require.EqualError(t, submits(t.Context(), node, wrong+1), "a result is 0, not 129")
}

func TestAChainRunsOneJobAtATime(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Funcs(next), testkit.JobsTake(time.Minute))
		require.NoError(sim, chain(sim.Context(), pool, 10))
		require.Greater(sim, sim.Elapsed(), 10*time.Minute)
	})
}

func TestOneFailedCommandFailsAMeasurement(t *testing.T) {
	if _, err := exec.LookPath("true"); err != nil {
		t.Skip(err)
	}
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Commands(func(c testkit.Command) testkit.Exit {
			require.Len(sim, c.Args, 2, "each command gets its item, as under xargs -n 1")
			return testkit.Exit{Code: int(c.Index / 10)}
		}))
		require.NoError(sim, commands(sim.Context(), pool, 9))
		require.ErrorContains(sim, commands(sim.Context(), pool, 10), "command 10 failed")
	})
}

func TestRoundsRunOnAGangOfFour(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		require.NoError(sim, rounds(sim.Context(), sim.Cluster(testkit.Workers(4), testkit.Funcs(countDown)), 10))
	})
}
