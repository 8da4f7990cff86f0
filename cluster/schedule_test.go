package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/testkit"
)

func TestTheOptionsOfAScheduleAndOfASubmitAreKeptApart(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		ctx, pool := sim.Context(), sim.Cluster(testkit.Funcs(Square))
		_, err := Square.Submit(ctx, pool, 2, cluster.TimeZone("UTC"))
		require.ErrorContains(sim, err, "TimeZone is an option of a schedule")
		_, err = Square.Schedule(ctx, pool, "squares", "@daily", 2, cluster.Key("once"))
		require.ErrorContains(sim, err, "neither Key")

		status, err := Square.Schedule(ctx, pool, "squares", "@daily", 2, cluster.AllowOverlap(), cluster.SkipMissed(), cluster.CPUs(0))
		require.NoError(sim, err)
		require.True(sim, status.Schedule.AllowOverlap && status.Schedule.SkipMissed)
		require.NoError(sim, cluster.PauseSchedule(ctx, pool, "squares"))
		require.NoError(sim, cluster.UnpauseSchedule(ctx, pool, "squares"))
		require.NoError(sim, cluster.RemoveSchedule(ctx, pool, "squares"))
		require.NoError(sim, cluster.RemoveSchedule(ctx, pool, "squares"))
		require.ErrorContains(sim, cluster.PauseSchedule(ctx, pool, "squares"), "no schedule is named")
	})
}
