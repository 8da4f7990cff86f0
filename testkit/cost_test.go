package testkit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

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

func TestShortJobsShareRecordsFromTheMomentThatEveryServerIsUpgraded(t *testing.T) {
	const jobs = 2000
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.JobsTake(100 * time.Microsecond))
		upgrade := pool.KeepAServerOld()
		items := &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: jobs}}}}
		workflow := &messages.Workflow{Steps: []*messages.Step{{Run: []string{"work"}, Each: items}}}
		ref := &messages.WorkflowRef{Id: ask(sim, pool, &messages.SubmitRequest{Workflow: workflow}).Id}
		sim.Await("some jobs to have a key each", func() bool { return pool.Keys() > jobs/4 })

		upgrade()
		require.EqualValues(sim, jobs, ask(sim, pool, &messages.WatchRequest{Workflow: ref}).Status.Counts.Succeeded)
		// The simulation shuffles the results, so its runs are far shorter than those of a real leader.
		require.Less(sim, pool.Keys(), jobs*9/10)
		ask(sim, pool, &messages.ForgetRequest{Id: ref.Id})
	})
}

func TestShortJobsThatFollowEachOtherCostNoMoreThanWholeSteps(t *testing.T) {
	written := func(jobs int64, byItem bool) (bytes int) {
		testkit.Explore(t, 1, func(sim *testkit.Sim) {
			pool := sim.Cluster(testkit.JobsTake(time.Millisecond), testkit.Latency(50*time.Microsecond, time.Millisecond))
			items := &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: jobs}}}}
			second := &messages.Step{Run: []string{"second"}, Each: items, After: []string{"first"}}
			if byItem {
				second.Each, second.After = &messages.Each{Follow: second.After}, nil
			}
			workflow := &messages.Workflow{Steps: []*messages.Step{{Run: []string{"first"}, Each: items}, second}}
			ref := &messages.WorkflowRef{Id: ask(sim, pool, &messages.SubmitRequest{Workflow: workflow}).Id}
			ask(sim, pool, &messages.WatchRequest{Workflow: ref})
			bytes = pool.Written()
		})
		return bytes
	}
	// Recalling the jobs that were sent ahead for each follower would write three times as much.
	few := written(500, true)
	require.Less(t, few, written(500, false)*3/2)
	require.Less(t, written(5000, true), 13*few)
}
