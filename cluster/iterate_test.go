package cluster_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

type drift struct {
	Round int
	Value float64
}

// drifting is an iteration whose result depends on the order of every sum.
type drifting struct {
	loads   map[int64]int
	updates int
	failAt  int
}

var driftParts = []float64{1e16, 0.1, -1e16}

const driftRounds = 60

func (d *drifting) iteration() *cluster.Iterative[float64, drift, float64] {
	d.loads = map[int64]int{}
	return cluster.Iterate("drift", cluster.Iteration[float64, float64, drift, float64, float64]{
		Load: func(ctx context.Context, part float64) (float64, error) {
			d.loads[cluster.Attempt(ctx).Index-1]++
			return part, cluster.Sleep(ctx, time.Second)
		},
		Map: func(ctx context.Context, part float64, model drift) (float64, error) {
			if model.Round == d.failAt && d.failAt > 0 && part == 0.1 {
				return 0, errors.New("singular matrix")
			}
			return part + model.Value/3, cluster.Sleep(ctx, time.Duration(3-cluster.Attempt(ctx).Index%3)*300*time.Millisecond)
		},
		Reduce: func(a, b float64) float64 { return a + b },
		Update: func(_ context.Context, model drift, sum float64) (drift, *float64, error) {
			d.updates++
			if model.Round == driftRounds {
				return model, &sum, nil
			}
			return drift{model.Round + 1, sum + 1.7}, nil, nil
		},
	})
}

func driftResult() (sum float64) {
	for value, round := 1.0, 0; round <= driftRounds; round++ {
		sum = (driftParts[0] + value/3) + (driftParts[1] + value/3) + (driftParts[2] + value/3)
		value = sum + 1.7
	}
	return sum
}

func workerOf(sim *testkit.Sim, pool *testkit.Pool, workflow int64, rank int) *testkit.Worker {
	jobs, err := messages.Call(sim.Context(), pool, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: workflow}})
	require.NoError(sim, err)
	for _, w := range pool.Workers() {
		if w.Name() == jobs.Jobs[rank].Attempts[0].Worker {
			return w
		}
	}
	return nil
}

func TestAnIterationSurvivesAnyMemberAndSurvivorsLoadOnce(t *testing.T) {
	for rank := range 4 {
		testkit.Explore(t, 3, func(sim *testkit.Sim) {
			var d drifting
			it := d.iteration()
			pool := sim.Cluster(testkit.Workers(5), testkit.Funcs(it))
			future, err := it.Submit(sim.Context(), pool, drift{Value: 1}, driftParts)
			require.NoError(sim, err)
			sim.Advance(20 * time.Second)
			pool.RestartLeader()
			sim.Advance(20 * time.Second)
			workerOf(sim, pool, future.ID(), rank).Crash()
			result, err := future.Wait(sim.Context())
			require.NoError(sim, err)
			require.Equal(sim, driftResult(), result)
			want := map[int64]int{1: 1, 2: 1, 3: 1}
			if rank > 0 {
				want[int64(rank)] = 2
			}
			require.Equal(sim, want, d.loads)
			require.Less(sim, d.updates, driftRounds+15, "a new master goes on from the checkpoint")
			require.Less(sim, pool.Commits(), 30, "rounds are not committed")
		})
	}
}

func TestAnErrorInMapFailsTheGangWithItsRank(t *testing.T) {
	testkit.Explore(t, 3, func(sim *testkit.Sim) {
		d := drifting{failAt: 5}
		it := d.iteration()
		future, err := it.Submit(sim.Context(), sim.Cluster(testkit.Workers(4), testkit.Funcs(it)), drift{}, driftParts)
		require.NoError(sim, err)
		_, err = future.Wait(sim.Context())
		require.ErrorContains(sim, err, "rank 2 failed: map: singular matrix")
	})
}

func TestAnIterationCountsLossesThatAreNoticedApart(t *testing.T) {
	testkit.Explore(t, 10, func(sim *testkit.Sim) {
		it := new(drifting).iteration()
		pool := sim.Cluster(testkit.Workers(8), testkit.Funcs(it))
		future, err := it.Submit(sim.Context(), pool, drift{}, driftParts, cluster.AllowedFailures(1))
		require.NoError(sim, err)
		sim.Advance(10 * time.Second)
		workerOf(sim, pool, future.ID(), 1).Crash()
		sim.Advance(9 * time.Second)
		workerOf(sim, pool, future.ID(), 3).Crash()
		_, err = future.Wait(sim.Context())
		require.ErrorContains(sim, err, "lost 2 of its 4 members, and allowed_failures is 1")
	})
}

func TestCompetingIterationsGiveTheSameResultUnderChaos(t *testing.T) {
	testkit.Explore(t, 40, func(sim *testkit.Sim) {
		it := new(drifting).iteration()
		pool := sim.Cluster(testkit.Workers(4+sim.Rand().IntN(5)), testkit.Funcs(it))
		pool.Chaos(2 * time.Minute)
		var futures []*cluster.Future[float64]
		for range 2 {
			future, err := it.Submit(sim.Context(), pool, drift{Value: 1}, driftParts, cluster.Restarts(100))
			require.NoError(sim, err)
			futures = append(futures, future)
		}
		for _, future := range futures {
			result, err := future.Wait(sim.Context())
			require.NoError(sim, err)
			require.Equal(sim, driftResult(), result)
		}
	})
}

func TestTheYoungerOfTwoRecoveringIterationsLetsGoAtOnce(t *testing.T) {
	testkit.Explore(t, 5, func(sim *testkit.Sim) {
		it := new(drifting).iteration()
		pool := sim.Cluster(testkit.Workers(8), testkit.Funcs(it))
		var futures []*cluster.Future[float64]
		for range 2 {
			future, err := it.Submit(sim.Context(), pool, drift{Value: 1}, driftParts)
			require.NoError(sim, err)
			futures = append(futures, future)
		}
		sim.Advance(10 * time.Second)
		for _, future := range futures {
			workerOf(sim, pool, future.ID(), 1).Crash()
		}
		for i, future := range futures {
			result, err := future.Wait(sim.Context())
			require.NoError(sim, err)
			require.Equal(sim, driftResult(), result)
			require.Less(sim, sim.Elapsed(), time.Duration(i+1)*80*time.Second)
		}
	})
}
