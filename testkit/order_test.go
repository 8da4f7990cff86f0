package testkit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// runOnALargePool runs three jobs for each of 300 workers, one of which crashes, and gives the hash of the trace.
func runOnALargePool(t *testing.T, seed uint64, options ...testkit.Option) (hash string) {
	const workers = 300
	step := &messages.Step{Run: []string{"true"}, Each: &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: 3 * workers}}}}}
	options = append(options, testkit.Workers(workers), testkit.JobsTake(3*time.Second), testkit.Latency(0, 0))
	require.NoError(t, testkit.Run(seed, func(sim *testkit.Sim) {
		pool := sim.Cluster(options...)
		submitted, err := cluster.Submit(sim.Context(), pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
		require.NoError(sim, err)
		sim.Advance(time.Second)
		pool.Worker(7).Restart()
		sim.Advance(12 * time.Second)
		got, err := messages.Call(sim.Context(), pool, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: submitted.Id}})
		require.NoError(sim, err)
		require.EqualValues(sim, 3*workers, got.Status.Counts.Succeeded)
		hash = sim.TraceHash()
	}))
	return hash
}

func TestALargePoolTakesItsStepsInBatchesThatTheSeedStillDecides(t *testing.T) {
	ends := 0
	countEnds := testkit.OnAttempt(func(event *messages.JobEvent) {
		if event.Attempt.Outcome != messages.Outcome_OUTCOME_RUNNING {
			ends++
		}
	})
	checked := runOnALargePool(t, 1, countEnds)
	require.Equal(t, 901, ends, "every job, and the attempt that was lost")
	require.Equal(t, checked, runOnALargePool(t, 1, testkit.SkipJobChecks()), "the checks do not change what happens")
	require.NotEqual(t, checked, runOnALargePool(t, 2))
}
