package testkit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// eachJump runs a scenario with a wall clock that it makes jump, forwards or backwards.
func eachJump(t *testing.T, scenario func(sim *testkit.Sim, jump func())) {
	for name, by := range map[string]time.Duration{"forwards": 50 * time.Hour, "backwards": -50 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			testkit.Explore(t, 3, func(sim *testkit.Sim) {
				sim.PartClocks()
				scenario(sim, func() { sim.JumpWallClock(by) })
			})
		})
	}
}

func ask[R proto.Message](sim *testkit.Sim, pool *testkit.Pool, request messages.Request[R]) R {
	response, err := messages.Call(sim.Context(), pool, request)
	require.NoError(sim, err)
	return response
}

func submitTo(sim *testkit.Sim, pool *testkit.Pool, workflow *messages.Workflow) *messages.WorkflowRef {
	return &messages.WorkflowRef{Id: ask(sim, pool, &messages.SubmitRequest{Workflow: workflow}).Id}
}

func oneCommand() *messages.Workflow {
	return &messages.Workflow{Steps: []*messages.Step{{Run: []string{"work"}}}}
}

func codeOf(sim *testkit.Sim, pool *testkit.Pool, ref *messages.WorkflowRef) messages.Refusal_Code {
	_, err := messages.Call(sim.Context(), pool, &messages.GetWorkflowRequest{Workflow: ref})
	return messages.CodeOf(err)
}

func TestAJumpOfTheWallClockDisturbsNoJob(t *testing.T) {
	eachJump(t, func(sim *testkit.Sim, jump func()) {
		pool, ample := sim.Cluster(testkit.Workers(4), testkit.JobsTake(time.Minute)), durationpb.New(time.Hour)
		ref := submitTo(sim, pool, &messages.Workflow{CancelWhen: &messages.Detector{Deadline: ample}, Steps: []*messages.Step{
			{Name: "timed", Run: []string{"work"}, Timeout: ample},
			{Name: "exclusive", Run: []string{"work"}, Exclusive: true},
			{Name: "gang", Run: []string{"work"}, Gang: &messages.Gang{Size: 2}},
		}})
		// The steps fall at every point between two heartbeats.
		for range 20 {
			sim.Advance(1100 * time.Millisecond)
			jump()
		}
		later := submitTo(sim, pool, oneCommand())
		require.Equal(sim, ref.Id+1, later.Id)

		status := ask(sim, pool, &messages.WatchRequest{Workflow: ref}).Status
		require.Equal(sim, messages.State_STATE_SUCCEEDED, status.State, status.Reason)
		for _, job := range ask(sim, pool, &messages.ListJobsRequest{Workflow: ref}).Jobs {
			require.Len(sim, job.Attempts, 1)
			require.EqualValues(sim, time.Minute, job.Attempts[0].EndedUnixNano-job.Attempts[0].StartedUnixNano)
		}
		require.Equal(sim, later.Id, ask(sim, pool, &messages.ListWorkflowsRequest{}).Workflows[0].Id, "the latest is listed first")
	})
}

func TestAJumpOfTheWallClockPutsOffNoTimeout(t *testing.T) {
	eachJump(t, func(sim *testkit.Sim, jump func()) {
		pool, limit := sim.Cluster(testkit.Workers(2), testkit.JobsTake(testkit.Forever)), durationpb.New(time.Minute)
		timed, due := oneCommand(), oneCommand()
		timed.Steps[0].Timeout, due.CancelWhen = limit, &messages.Detector{Deadline: limit}
		refs := []*messages.WorkflowRef{submitTo(sim, pool, timed), submitTo(sim, pool, due)}
		sim.Advance(10 * time.Second)
		jump()
		for _, ended := range []bool{false, true} {
			sim.Advance(40 * time.Second)
			for _, ref := range refs {
				require.Equal(sim, ended, ask(sim, pool, &messages.GetWorkflowRequest{Workflow: ref}).Status.State.Final())
			}
		}

		pool.Worker(0).Pause()
		jump()
		sim.Advance(20 * time.Second)
		require.Equal(sim, messages.WorkerState_WORKER_STATE_OFFLINE, ask(sim, pool, &messages.ListWorkersRequest{}).Workers[0].State)
		pool.Worker(0).Resume()
	})
}

func TestAJumpOfTheWallClockMakesNothingExpireEarly(t *testing.T) {
	eachJump(t, func(sim *testkit.Sim, jump func()) {
		pool := sim.Cluster(testkit.Settings(&messages.Settings{Keep: durationpb.New(time.Minute)}))
		before := submitTo(sim, pool, oneCommand())
		ask(sim, pool, &messages.WatchRequest{Workflow: before})
		ask(sim, pool, &messages.UploadRequest{Id: "table", Values: []string{"a"}})
		jump()
		after := submitTo(sim, pool, oneCommand())
		ask(sim, pool, &messages.WatchRequest{Workflow: after})

		sim.Advance(55 * time.Second)
		require.Zero(sim, codeOf(sim, pool, before))
		require.Zero(sim, codeOf(sim, pool, after))
		sim.Advance(10 * time.Second)
		require.Equal(sim, messages.Refusal_CODE_FORGOTTEN, codeOf(sim, pool, after))
		listed := oneCommand()
		listed.Steps[0].Each = &messages.Each{Sources: []*messages.Source{{Upload: &messages.UploadedTable{Id: "table", Rows: 1}}}}
		submitTo(sim, pool, listed)
	})
}

func TestWhatARestoreLostIsForgottenOnceItWouldHaveExpired(t *testing.T) {
	for keep, code := range map[time.Duration]messages.Refusal_Code{
		time.Minute: messages.Refusal_CODE_FORGOTTEN, 48 * time.Hour: messages.Refusal_CODE_NOT_FOUND, 0: messages.Refusal_CODE_NOT_FOUND,
	} {
		testkit.Explore(t, 1, func(sim *testkit.Sim) {
			sim.PartClocks()
			pool, lost := sim.Cluster(testkit.Settings(&messages.Settings{Keep: durationpb.New(keep)})), &messages.WorkflowRef{Id: 1}
			pool.RestoreInPlace()
			downFor := func(d time.Duration) {
				pool.CrashLeader()
				sim.JumpWallClock(d)
				pool.StartLeader()
				sim.Advance(5 * time.Second)
			}
			downFor(23 * time.Hour)
			require.Equal(sim, messages.Refusal_CODE_NOT_FOUND, codeOf(sim, pool, lost), "a client must still submit it again")
			downFor(2 * time.Hour)
			require.Equal(sim, code, codeOf(sim, pool, lost))
		})
	}
}
