package testkit_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/testkit"
)

type dozing struct {
	Times int
	Each  time.Duration
}

var dozer = cluster.Func("dozer", func(ctx context.Context, in dozing) (int, error) {
	if cluster.Attempt(ctx).Number <= in.Times {
		return 0, cluster.Snooze(in.Each)
	}
	return 0, nil
})

func snoozeOften(sim *testkit.Sim, pool *testkit.Pool, times int, each time.Duration) {
	future, err := dozer.Submit(sim.Context(), pool, dozing{times, each})
	require.NoError(sim, err)
	_, err = future.Wait(sim.Context())
	require.NoError(sim, err)
}

func TestEachSnoozeWritesTheSameAndLeavesNoKey(t *testing.T) {
	measure := func(times int) (written, keys int) {
		testkit.Explore(t, 1, func(sim *testkit.Sim) {
			pool := sim.Cluster(testkit.Funcs(dozer), testkit.JobsTake(time.Millisecond))
			snoozeOften(sim, pool, times, time.Millisecond)
			written, keys = pool.Written(), pool.Keys()
		})
		return written, keys
	}
	few, fewKeys := measure(100)
	many, manyKeys := measure(1000)
	require.Less(t, many, 11*few)
	require.Equal(t, fewKeys, manyKeys)
}

func TestALongSnoozeIsKeptAndIsNoHangWhileAServerIsOld(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Funcs(dozer), testkit.Workers(1))
		pool.KeepAServerOld()
		snoozeOften(sim, pool, 1, time.Hour)
		require.Greater(sim, sim.Elapsed(), time.Hour)
	})
}
