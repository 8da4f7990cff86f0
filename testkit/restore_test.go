package testkit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// Retention rewrites the cluster's record to forget the ids that a restore lost, and Admission to count workflows.
func TestForgettingLostIDsAndSubmittingUndoNothingOfEachOther(t *testing.T) {
	testkit.Explore(t, 10, func(sim *testkit.Sim) {
		sim.PartClocks()
		pool := sim.Cluster(testkit.Settings(&messages.Settings{Keep: durationpb.New(time.Hour)}), testkit.Latency(time.Millisecond, 100*time.Millisecond))
		pool.RestoreInPlace()
		pool.CrashLeader()
		sim.JumpWallClock(25 * time.Hour)
		pool.StartLeader()
		lost := &messages.WorkflowRef{Id: 1}
		submit := func() int64 { return ask(sim, pool, &messages.SubmitRequest{Workflow: oneCommand()}).Id }
		last := submit()
		require.Equal(sim, messages.Refusal_CODE_NOT_FOUND, codeOf(sim, pool, lost))
		// A submit is on its way at every moment, so one meets the sweep.
		for codeOf(sim, pool, lost) != messages.Refusal_CODE_FORGOTTEN {
			require.Less(sim, sim.Elapsed(), time.Minute)
			last = submit()
		}
		pool.RestartLeader()
		require.Equal(sim, last+1, submit())
		require.Equal(sim, messages.Refusal_CODE_FORGOTTEN, codeOf(sim, pool, lost))
	})
}
