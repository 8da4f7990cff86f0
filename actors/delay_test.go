package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/delay"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

// addRandomDelay gives a workflow a start that may be past, or come during the chaos or after it.
func (s *scene) addRandomDelay(w *messages.Workflow) {
	r := s.Rand()
	pick := func() time.Duration {
		return []time.Duration{0, time.Millisecond, 3 * time.Second, 40 * time.Second, chaosLasts}[r.IntN(5)]
	}
	kind := r.IntN(3)
	if kind != 0 {
		w.StartIn = dur(pick())
	}
	if kind != 1 {
		w.StartAt = timestamppb.New(s.Now().Add(pick() - time.Second))
	}
}

func delayed(d time.Duration, steps ...*messages.Step) *messages.Workflow {
	return &messages.Workflow{StartIn: dur(d), Steps: steps}
}

func (s *scene) liveIDs() (ids []int64) {
	for _, status := range call(s, &messages.ListWorkflowsRequest{Live: true}).Workflows {
		ids = append(ids, status.Id)
	}
	return ids
}

func (s *scene) tally() *wire.Tally {
	var tally *wire.Tally
	require.NoError(s, s.Do(s.Context(), &wire.Tally{}, func(response proto.Message) error {
		tally = response.(*wire.Tally)
		return nil
	}))
	return tally
}

func TestDelayedWorkflowsStartOnTimeAndInOrderUnderAnyLeader(t *testing.T) {
	explore(t, func(s *scene) {
		late := s.submitWorkflow(delayed(3*time.Minute, batch("late", 2, time.Second)))
		long := s.submit(batch("long", 1, 30*time.Second, needs(cpus(0))))
		soon := s.submitWorkflow(delayed(time.Minute, batch("soon", 1, time.Second)))
		s.RestartLeader()

		status := s.status(soon)
		require.Equal(s, running, status.State)
		require.Equal(s, time.Minute, status.StartsAt.AsTime().Sub(status.SubmittedAt.AsTime()))
		require.Equal(s, waiting, s.steps(soon)["soon"].State)
		require.Regexp(s, `^waits for its start time, 2030-01-01T00:01:00Z, which is in (1m0|5\d)s$`, s.why(soon))
		require.Equal(s, []int64{soon, long, late}, s.liveIDs())
		s.succeeds(long)
		s.Advance(time.Second)
		require.EqualValues(s, 2, s.tally().Workflows.Running)
		require.EqualValues(s, 3, s.tally().Jobs.Waiting)

		s.succeeds(late)
		require.InDelta(s, time.Minute, s.runsOf("soon")[0].at, float64(time.Second))
		require.InDelta(s, 3*time.Minute, s.runsOf("late")[0].at, float64(time.Second))
		s.RestartLeader()
		require.Empty(s, s.liveIDs())
		require.Zero(s, s.tally().Workflows.Running+s.tally().Jobs.Waiting)
	})
}

func TestAWorkflowThatHasYetToStartHasNoActor(t *testing.T) {
	explore(t, func(s *scene) {
		spawned := false
		s.PanicWhen(testkit.Workflow, func(any) bool {
			spawned = true
			return false
		})
		id := s.submitWorkflow(delayed(time.Minute, batch("a", 1, time.Second)))
		require.Zero(s, s.retry(id))
		_, err := messages.Call(s.Context(), s.Pool, &messages.ForgetRequest{Id: id})
		require.ErrorContains(s, err, "has not ended; cancel it")
		s.Advance(50 * time.Second)
		require.False(s, spawned)
		s.succeeds(id)
		require.True(s, spawned)
	})
}

func TestACancelEndsADelayedWorkflowAtOnceAndARetryKeepsItsStartTime(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submitWorkflow(delayed(2*time.Minute, batch("a", 1, time.Second)))
		status := s.cancel(id)
		require.Equal(s, cancelled, status.State)
		require.NotNil(s, status.EndedAt)
		require.Empty(s, s.liveIDs())

		require.EqualValues(s, 1, s.retry(id))
		s.RestartLeader()
		require.Contains(s, s.why(id), "waits for its start time")
		s.succeeds(id)
		require.Len(s, s.ran, 1)
	})
}

func TestADelayedWorkflowCanBeAfterAnotherAndBeforeAThird(t *testing.T) {
	explore(t, func(s *scene) {
		first := s.submitWorkflow(delayed(time.Minute, batch("first", 1, time.Second)))
		second := delayed(3*time.Minute, batch("second", 1, time.Second))
		second.After = []int64{first}
		third := &messages.Workflow{After: []int64{s.submitWorkflow(second)}, Steps: []*messages.Step{batch("third", 1, time.Second)}}
		last := s.submitWorkflow(third)
		require.Equal(s, "waits for workflow 2", s.why(last))

		// The first expires long before the second starts.
		s.Advance(2 * time.Minute)
		s.RestartLeader()
		s.succeeds(last)
		require.Greater(s, s.runsOf("third")[0].at, 3*time.Minute)
	}, testkit.Settings(&messages.Settings{Keep: dur(20 * time.Second)}))
}

func TestADelayedUpdateKeepsJobsAtOnceAndRunsTheRestLater(t *testing.T) {
	explore(t, func(s *scene) {
		earlier := s.submit(batch("a", 2, time.Second))
		s.succeeds(earlier)
		update := delayed(time.Minute, batch("a", 3, time.Second))
		update.Updates = earlier
		id := s.submitWorkflow(update)
		s.Advance(time.Second)
		call(s, &messages.ForgetRequest{Id: earlier})
		s.RestartLeader()
		s.succeeds(id)
		require.Len(s, s.ran, 3)
	})
}

func TestADetectorWatchesADelayedWorkflowFromItsSubmit(t *testing.T) {
	explore(t, func(s *scene) {
		w := delayed(time.Hour, batch("a", 1, time.Second))
		w.CancelWhen = &messages.Detector{File: "/stop"}
		id := s.submitWorkflow(w)
		s.Touch("/stop")
		require.Equal(s, cancelled, s.wait(id).State)
		require.Less(s, s.Elapsed(), time.Minute)
	})
}

func TestAStartThatMakesNoSenseIsRefused(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		for refusal, w := range map[string]*messages.Workflow{
			"from zero to ten years":   {StartIn: dur(-time.Second)},
			"more than ten years away": {StartAt: timestamppb.New(s.Now().AddDate(300, 0, 0))},
			"years 1 to 9999":          {StartAt: &timestamppb.Timestamp{Seconds: 1 << 60}},
			"counts from the submit":   {StartIn: dur(time.Hour), CancelWhen: &messages.Detector{Deadline: dur(time.Minute)}},
		} {
			w.Steps = []*messages.Step{batch("a", 1, time.Second)}
			_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: w})
			require.ErrorContains(s, err, refusal)
		}
	})
}

func TestABacklogThatCannotRunIsWokenInPortionsAndHoldsUpNoOtherWorkForLong(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		start := timestamppb.New(s.Now().Add(time.Minute))
		stuck := &messages.SubmitRequest{Workflow: &messages.Workflow{StartAt: start, Steps: []*messages.Step{batch("stuck", 1, time.Second, needs(cpus(99)))}}}
		many := &messages.SubmitManyRequest{}
		for range delay.Portion {
			many.Submits = append(many.Submits, stuck)
		}
		for range delay.Window/delay.Portion + 2 {
			call(s, many)
		}
		last := s.submitWorkflow(&messages.Workflow{StartAt: start, Steps: []*messages.Step{batch("last", 1, time.Second)}})

		s.Advance(start.AsTime().Sub(s.Now()) + delay.Interval)
		require.Contains(s, s.why(1), "needs")
		require.Contains(s, s.why(last), "waits its turn")
		s.succeeds(s.submit(batch("prompt", 1, time.Millisecond)))
		require.Empty(s, s.runsOf("last"))
		s.succeeds(last)
		require.Less(s, s.runsOf("last")[0].at, time.Minute+2*time.Second)
	})
}

func TestADueBacklogAtItsLimitHoldsUpNoWorkflowWithOtherKeys(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		start := timestamppb.New(s.Now().Add(time.Minute))
		due := func(step *messages.Step) *messages.Workflow {
			return &messages.Workflow{StartAt: start, Steps: []*messages.Step{step}}
		}
		s.submit(batch("holder", 1, ages, limitedBy("a"), needs(cpus(0))))
		many := &messages.SubmitManyRequest{}
		for range delay.Portion {
			many.Submits = append(many.Submits, &messages.SubmitRequest{Workflow: due(batch("stuck", 1, 0, limitedBy("a")))})
		}
		for range delay.Window/delay.Portion + 3 {
			call(s, many)
		}
		unwanted := s.submitWorkflow(due(batch("unwanted", 1, 0, limitedBy("a"))))
		other := s.submitWorkflow(due(batch("other", 1, 0, limitedBy("b"))))
		plain := s.submitWorkflow(due(batch("plain", 1, 0)))

		s.succeeds(other)
		s.succeeds(plain)
		require.Less(s, s.Now().Sub(start.AsTime()), 2*delay.Interval)
		require.Contains(s, s.why(unwanted), "waits its turn")
		require.Equal(s, cancelled, s.cancel(unwanted).State)
		s.RestartLeader()
		s.Advance(10 * time.Second)
		require.Contains(s, s.why(unwanted-1), `the limit "a"`)
	})
}
