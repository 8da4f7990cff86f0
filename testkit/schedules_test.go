package testkit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func scheduleEachMinute(sim *testkit.Sim, pool *testkit.Pool) *messages.ScheduleStatus {
	w := cluster.NewWorkflow("")
	w.Command([]string{"work"}, cluster.Estimate(time.Second))
	status, err := w.Schedule(sim.Context(), pool, "often", "* * * * *")
	require.NoError(sim, err)
	return status
}

func TestAWallClockThatJumpsBackDoublesNoDueTime(t *testing.T) {
	for name, meanwhile := range map[string]func(*testkit.Sim, *testkit.Pool){
		"under one leader":   func(*testkit.Sim, *testkit.Pool) {},
		"under a new leader": func(_ *testkit.Sim, pool *testkit.Pool) { pool.RestartLeader() },
		"when the schedule is added anew": func(sim *testkit.Sim, pool *testkit.Pool) {
			require.NoError(sim, cluster.RemoveSchedule(sim.Context(), pool, "often"))
			scheduleEachMinute(sim, pool)
		},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Explore(t, 2, func(sim *testkit.Sim) {
				sim.PartClocks()
				pool := sim.Cluster()
				scheduleEachMinute(sim, pool)
				sim.Advance(150 * time.Second)
				sim.JumpWallClock(-2 * time.Minute)
				meanwhile(sim, pool)
				sim.Advance(3 * time.Minute)
				list, err := messages.Call(sim.Context(), pool, &messages.ListWorkflowsRequest{})
				require.NoError(sim, err)
				require.Len(sim, list.Workflows, 3)
			})
		})
	}
}

func TestAScheduleNoticesAWallClockThatJumpsForward(t *testing.T) {
	testkit.Explore(t, 2, func(sim *testkit.Sim) {
		sim.PartClocks()
		pool := sim.Cluster()
		scheduleEachMinute(sim, pool)
		sim.JumpWallClock(time.Hour + 5*time.Second)
		sim.Advance(15 * time.Second)
		require.EqualValues(sim, 1, scheduleEachMinute(sim, pool).Runs)
	})
}

func TestAnUnchangedScheduleWritesNothing(t *testing.T) {
	testkit.Explore(t, 2, func(sim *testkit.Sim) {
		pool := sim.Cluster()
		scheduleEachMinute(sim, pool)
		sim.Advance(time.Second)
		before := pool.Writes()
		scheduleEachMinute(sim, pool)
		require.Equal(sim, before, pool.Writes())
	})
}
