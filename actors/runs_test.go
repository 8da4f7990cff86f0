package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

func TestACommandIsTheSameWhetherOrNotItTravelsInARun(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{Stdout: c.Step} }
		s.Advance(time.Second)
		s.succeeds(s.submit(batch("first", 1, time.Millisecond), batch("job", 200, time.Millisecond, gather("first"), func(step *messages.Step) {
			step.Run, step.Env = []string{"job", "{}"}, map[string]string{"A": "b"}
		})))
		runs := s.runsOf("job")
		require.Len(s, workersOf(runs), 2)
		for _, r := range runs {
			require.Equal(s, []string{"job", fmt.Sprint(r.Index)}, r.Args)
			require.Equal(s, "first", string(r.Stdin))
			require.Subset(s, r.Env, []string{"A=b", fmt.Sprint("MUSTER_INDEX=", r.Index)})
		}
	}, testkit.Machines(testkit.Machine{CPUs: 4}, testkit.Machine{CPUs: 4, Lacks: []string{"runs"}}))
}

// assignedTo submits a step to a leader whose worker has nine slots and these features, and gives what that is assigned.
func assignedTo(t *testing.T, step *messages.Step, features ...string) (assigned []*wire.Assignment) {
	world := &sluggish{onFrame: func(actions *wire.Actions) { assigned = append(assigned, actions.GetAssignments()...) }}
	leader, send := world.lead(actors.NewSystem(hclog.NewNullLogger()), actor.NewSynchronizedDispatcher(300))
	defer func() { <-leader.Stop() }()
	hello := helloFrame()
	hello.Session, hello.GetHello().Info.Features = 2, features
	send(hello)
	require.NoError(t, leader.Serve(&messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}, answeredAlready, ignore))
	return assigned
}

func mapOver(inputs ...string) *messages.Step {
	return &messages.Step{Function: "f", Each: &messages.Each{Sources: []*messages.Source{{Values: inputs}}}}
}

func TestJobsOfAStepShareAnAssignmentOnlyForAWorkerThatReadsRuns(t *testing.T) {
	require.Len(t, assignedTo(t, mapOver("7", "8", "9")), 3)

	assigned := assignedTo(t, mapOver("7", "8", "9"), "runs")
	require.Len(t, assigned, 1)
	require.Equal(t, "7", string(assigned[0].Input))
	require.Equal(t, [][]byte{[]byte("8"), []byte("9")}, assigned[0].Followers.Inputs)
	require.Equal(t, []int64{2, 3}, assigned[0].Followers.Indexes)
	require.True(t, assigned[0].Followers.OwnSlots)
}

func TestExclusiveJobsKeepAssignmentsOfTheirOwn(t *testing.T) {
	require.Len(t, assignedTo(t, batch("job", 3, 0, exclusive), "runs"), 3)
}

func TestARunEndsWhereTheWindowIsFull(t *testing.T) {
	step := batch("job", 9, 0)
	step.Run = []string{"echo", "{}" + strings.Repeat("x", 900<<10)}
	assigned := assignedTo(t, step, "runs")
	require.Len(t, assigned, 1)
	require.Len(t, slices.Collect(assigned[0].Attempts()), 5, "the fifth takes the unconfirmed bytes past 4 MiB")
}

func TestTheLaunchesOfManyWorkflowsShareAFrame(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		busy := make(chan struct{})
		var perFrame []int
		leader, _ := (&sluggish{onFrame: func(actions *wire.Actions) {
			if n := len(actions.GetAssignments()); n > 0 {
				perFrame = append(perFrame, n)
				<-busy
			}
		}}).lead(system, nil)
		for range 9 {
			synctest.Wait()
			submit := &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{{Function: "f"}}}}
			require.NoError(t, leader.Serve(submit, func(done <-chan struct{}) error { <-done; return nil }, ignore))
		}
		synctest.Wait()
		close(busy)
		synctest.Wait()
		<-leader.Stop()
		require.Equal(t, []int{1, 8}, perFrame)
	})
}
