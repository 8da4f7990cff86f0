package testkit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestTenTimesTheAttemptsWriteAboutTenTimesTheBytes(t *testing.T) {
	stderr := func(attempt int) string { return strings.Repeat(fmt.Sprintf("%07d\n", attempt), 512) }
	// Each way gives a step whose first job has n attempts once it has been retried so often.
	ways := map[string]func(n int32) (step *messages.Step, retries int32){
		"retries": func(n int32) (*messages.Step, int32) { return &messages.Step{Retries: n - 1}, 0 },
		"retry":   func(n int32) (*messages.Step, int32) { return &messages.Step{}, n - 1 },
		"generations": func(n int32) (*messages.Step, int32) {
			return &messages.Step{Retries: n - 1, Gang: &messages.Gang{Size: 1}}, 0
		},
	}
	for name, way := range ways {
		written := func(attempts int32) (bytes int) {
			testkit.Explore(t, 1, func(sim *testkit.Sim) {
				pool := sim.Cluster(testkit.Commands(func(c testkit.Command) testkit.Exit {
					return testkit.Exit{Code: 1, Stderr: stderr(c.Attempt)}
				}))
				step, retries := way(attempts)
				step.Run = []string{"fail"}
				ref := &messages.WorkflowRef{Id: ask(sim, pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}).Id}
				ask(sim, pool, &messages.WatchRequest{Workflow: ref})
				for range retries {
					ask(sim, pool, &messages.RetryRequest{Workflow: ref})
					ask(sim, pool, &messages.WatchRequest{Workflow: ref})
				}
				bytes = pool.Written()

				pool.RestartLeader()
				job := ask(sim, pool, &messages.ListJobsRequest{Workflow: ref}).Jobs[0]
				require.Len(sim, job.Attempts, int(attempts))
				for i, attempt := range job.Attempts {
					require.EqualValues(sim, i+1, attempt.Number)
					require.Equal(sim, stderr(i + 1)[:messages.MaxStderrTail], attempt.StderrTail)
				}
				// The testkit then demands that no record is left.
				ask(sim, pool, &messages.ForgetRequest{Id: ref.Id})
			})
			return bytes
		}
		few, many := written(100), written(1000)
		t.Logf("%s: %d bytes for 100, %d for 1,000", name, few, many)
		require.Less(t, many, 13*few, name)
	}
}
