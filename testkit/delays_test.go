package testkit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func oneCommandIn(d time.Duration) *messages.Workflow {
	w := oneCommand()
	w.StartIn = durationpb.New(d)
	return w
}

func TestAStartTimeFollowsJumpsOfTheWallClock(t *testing.T) {
	for jump, want := range map[time.Duration]time.Duration{time.Hour: 10 * time.Second, -time.Minute: 3 * time.Minute} {
		// A workflow with a detector waits in its actor, and one without in the store.
		for _, detector := range []*messages.Detector{nil, {File: "/stop"}} {
			testkit.Explore(t, 1, func(sim *testkit.Sim) {
				sim.PartClocks()
				pool := sim.Cluster()
				w := oneCommandIn(2 * time.Minute)
				w.CancelWhen = detector
				ref := submitTo(sim, pool, w)
				sim.Advance(time.Second)
				sim.JumpWallClock(jump)
				ask(sim, pool, &messages.WatchRequest{Workflow: ref})
				require.InDelta(sim, want, sim.Elapsed(), float64(3*time.Second))
			})
		}
	}
}

func TestARestoredWorkflowKeepsItsStartTimeAndAWatchFromBeforeMissesNoJob(t *testing.T) {
	testkit.Explore(t, 3, func(sim *testkit.Sim) {
		pool := sim.Cluster()
		ref := submitTo(sim, pool, oneCommandIn(time.Minute))
		pool.RestoreInPlace()
		sim.Advance(2 * time.Minute)
		require.Len(sim, ask(sim, pool, &messages.WatchRequest{Workflow: ref, WithJobs: true, AfterVersion: 1000}).Jobs, 1)
	})
}

func TestARunNeedNotWaitForAStartThatIsFarOff(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) { submitTo(sim, sim.Cluster(), oneCommandIn(365*24*time.Hour)) })
}
