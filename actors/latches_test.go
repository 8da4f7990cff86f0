package actors_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func oneJob(name string) *messages.SubmitRequest {
	return &messages.SubmitRequest{Key: name, Workflow: &messages.Workflow{Steps: []*messages.Step{batch(name, 1, time.Second)}}}
}

func TestSubmitsAndTheirFirstPlacementsShareACommit(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		s.Advance(time.Second)
		before := s.Commits()
		many := call(s, &messages.SubmitManyRequest{Submits: []*messages.SubmitRequest{oneJob("a"), oneJob("b"), oneJob("c")}})
		for _, answer := range many.Answers {
			require.EqualValues(s, 1, s.status(answer.Response.Id).Counts.Running)
		}
		require.Equal(s, 1, s.Commits()-before)
	}, testkit.Workers(3))
}

func TestALongListOfSubmitsIsCommittedWithoutWaitingForItsPlacements(t *testing.T) {
	exploreSeeds(t, 3, func(s *scene) {
		s.Advance(time.Second)
		// If the commit waited for the Prorater, it would now wait for as long as a Latch may last.
		s.observe(testkit.Prorater, actors.LoseLatch)
		request := &messages.SubmitManyRequest{}
		for i := range 32 {
			request.Submits = append(request.Submits, oneJob(fmt.Sprint("job-", i)))
		}
		start := s.Elapsed()
		many := call(s, request)
		require.Less(s, s.Elapsed()-start, 10*time.Millisecond)
		for _, answer := range many.Answers {
			s.succeeds(answer.Response.Id)
		}
	}, testkit.Latency(0, 0))
}

func TestAResultSharesItsCommitWithThePlacementOfAnotherWorkflow(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		first, second := call(s, oneJob("a")).Id, call(s, oneJob("b")).Id
		s.started(1)
		before := s.Commits()
		s.succeeds(first)
		require.EqualValues(s, 1, s.status(second).Counts.Running)
		require.Equal(s, 1, s.Commits()-before)
	}, testkit.Like(testkit.Machine{CPUs: 1}))
}

func TestALatchThatIsLostOnlyDelaysItsCommit(t *testing.T) {
	explore(t, func(s *scene) {
		s.Advance(time.Second)
		s.observe(testkit.Prorater, actors.LoseLatch)
		start := s.Elapsed()
		id := s.submit(batch("job", 5, time.Second))
		require.InDelta(s, 15*time.Millisecond, s.Elapsed()-start, float64(5*time.Millisecond))
		s.succeeds(id)
	}, testkit.Latency(0, 0))
}

// The Journal gives up on a Latch after a moment, which would hide one that is lost from every other test.
func TestEveryLatchIsReleased(t *testing.T) {
	testkit.Explore(t, seeds.Count(30), func(sim *testkit.Sim) {
		r := sim.Rand()
		machines := randomMachines(r)
		s := newScene(sim, testkit.Machines(machines...))
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: r.IntN(8) / 7, Stdout: "a\nb\n"} }
		var latches []*commit.Latch
		s.observe(testkit.Journal, func(message any) { latches = append(latches, actors.LatchOf(message)) })
		var ids []int64
		for range 4 {
			ids = append(ids, s.submitWorkflow(randomWorkflow(r, machines, mix{})))
		}
		s.Advance(time.Duration(r.IntN(3000)) * time.Millisecond)
		s.cancel(ids[0])
		s.retry(ids[1])
		s.Advance(time.Minute)
		s.Settle()
		require.NotEmpty(s, slices.DeleteFunc(slices.Clone(latches), func(latch *commit.Latch) bool { return latch == nil }))
		require.False(s, slices.ContainsFunc(latches, (*commit.Latch).Lasts))
		for _, id := range ids {
			s.cancel(id)
		}
	})
}
