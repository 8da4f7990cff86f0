package actors_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// When a scenario returns, the testkit demands that no record of a forgotten workflow is left.

func keeping(d time.Duration) testkit.Option {
	return testkit.Settings(&messages.Settings{Keep: dur(d)})
}

func (s *scene) forget(id int64) error {
	_, err := messages.Call(s.Context(), s.Pool, &messages.ForgetRequest{Id: id})
	return err
}

func (s *scene) forgotten(id int64) bool {
	_, err := messages.Call(s.Context(), s.Pool, &messages.GetWorkflowRequest{Workflow: ref(id)})
	return messages.CodeOf(err) == messages.Refusal_CODE_FORGOTTEN
}

// uploaded sends a table, and gives a step over it.
func (s *scene) uploaded(id string, rows int) *messages.Step {
	call(s, &messages.UploadRequest{Id: id, Values: strings.Fields(strings.Repeat(id+" ", rows))})
	table := &messages.UploadedTable{Id: id, Rows: int64(rows)}
	return batch("listed", 1, time.Millisecond, func(step *messages.Step) {
		step.Each = &messages.Each{Sources: []*messages.Source{{Upload: table}}}
	})
}

func TestAForgottenWorkflowFreesItsKeyItsNameAndItsUploadButNotItsID(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Stdout: "a\n"} }
		earlier := s.submitWorkflow(&messages.Workflow{Name: "fit", Steps: []*messages.Step{batch("a", 1, time.Second)}})
		submit := func() *messages.SubmitResponse {
			derived := batch("derived", 1, time.Millisecond, func(step *messages.Step) { step.Each = &messages.Each{From: "listed"} })
			spec := &messages.Workflow{Name: "fit", Steps: []*messages.Step{s.uploaded("table", 20), derived}}
			return call(s, &messages.SubmitRequest{Workflow: spec, Key: "k", Submitter: "ana"})
		}
		id := submit().Id
		s.succeeds(id)
		require.NoError(s, s.forget(id))
		require.True(s, s.forgotten(id))
		require.NoError(s, s.forget(id))
		require.Equal(s, earlier, call(s, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Name: "fit"}}).Status.Id)
		require.Len(s, call(s, &messages.ListWorkflowsRequest{}).Workflows, 1)

		again := submit()
		require.Equal(s, id+1, again.Id)
		s.succeeds(again.Id)
		require.Len(s, s.jobs(again.Id), 40)
		require.Equal(s, messages.Refusal_CODE_NOT_FOUND, messages.CodeOf(s.forget(99)))
	})
}

func TestOnlyAWorkflowThatHasEndedAndThatNoneIsAfterCanBeForgotten(t *testing.T) {
	explore(t, func(s *scene) {
		first := s.submit(batch("first", 1, time.Minute))
		second := s.submitWorkflow(&messages.Workflow{After: []int64{first}, Steps: []*messages.Step{batch("second", 1, time.Minute)}})
		require.ErrorContains(s, s.forget(first), "workflow 1 has not ended")
		s.succeeds(first)
		require.ErrorContains(s, s.forget(first), "workflow 2 is after workflow 1")
		s.succeeds(second)
		require.NoError(s, s.forget(first))
	})
}

func TestAWorkflowThatHadBegunIsRetriedThoughWhatItWasAfterIsForgotten(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{Code: map[int]int{2: 1}[len(s.ran)]} }
		first := s.submit(batch("first", 1, time.Second))
		second := s.submitWorkflow(&messages.Workflow{After: []int64{first}, Steps: []*messages.Step{batch("second", 1, time.Second)}})
		require.Equal(s, failed, s.wait(second).State)
		require.NoError(s, s.forget(first))
		s.retry(second)
		s.succeeds(second)
	})
}

func TestAWorkflowExpiresCountedFromItsLastEnd(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: 1} }
		id := s.submit(batch("a", 1, 2*time.Minute))
		s.wait(id)
		s.Advance(50 * time.Second)
		s.retry(id)
		s.wait(id)
		s.Advance(50 * time.Second)
		require.False(s, s.forgotten(id))
		s.Advance(15 * time.Second)
		require.True(s, s.forgotten(id))
	}, keeping(time.Minute))
}

// slowly lets days pass in few steps.
func slowly(settings *messages.Settings) testkit.Option {
	settings.HeartbeatInterval, settings.HeartbeatTimeout, settings.ProraterInterval = dur(2*time.Hour), dur(6*time.Hour), dur(2*time.Hour)
	return testkit.Settings(settings)
}

func TestWorkflowsAreKeptThirtyDaysUnlessToldOtherwise(t *testing.T) {
	const day = 24 * time.Hour
	for _, settings := range []*messages.Settings{{}, {Keep: dur(0)}} {
		exploreSeeds(t, 1, func(s *scene) {
			id := s.submit(batch("a", 1, time.Second))
			s.Advance(29 * day)
			require.False(s, s.forgotten(id))
			s.Advance(2 * day)
			require.Equal(s, settings.Keep == nil, s.forgotten(id))
		}, slowly(settings))
	}
}

func TestAnAbandonedUploadExpiresAndAClaimedOneDoesNot(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		abandoned, id := s.uploaded("abandoned", 600), s.submit(s.uploaded("claimed", 3))
		s.Advance(26 * time.Hour)
		_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{abandoned}}})
		require.ErrorContains(s, err, "0 rows of 0 columns have arrived")
		require.Equal(s, "claimed", s.jobs(id)[2].Params[0].Value)
		require.NoError(s, s.forget(id))
	}, slowly(&messages.Settings{}))
}

func TestDeletingTakesSeveralCommitsAndOutlastsLeaders(t *testing.T) {
	exploreSeeds(t, 2, func(s *scene) {
		// Jobs that fail have a record each, where those that succeed would share a few.
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: 1} }
		id := s.submit(batch("many", 7000, time.Millisecond))
		s.wait(id)
		require.NoError(s, s.forget(id))
		for range 2 {
			before := s.Commits()
			s.Await("a sweep", func() bool { return s.Commits() > before+1 })
			s.RestartLeader()
		}
		require.True(s, s.forgotten(id))
	}, testkit.Like(testkit.Machine{CPUs: 64}))
}

// The testkit fails a run in which anything is written for a workflow that has been forgotten.
func TestForgettingRacesWithNothingUnderChaos(t *testing.T) {
	testkit.Explore(t, seeds.Count(120), func(sim *testkit.Sim) {
		r := sim.Rand()
		keep := time.Duration(1+r.IntN(20)) * time.Second
		s := newScene(sim, testkit.Workers(2), keeping(keep), testkit.Latency(time.Millisecond, time.Duration(1+r.IntN(300))*time.Millisecond))
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: r.IntN(4) / 3, Stdout: "a\n"} }
		s.Chaos(time.Minute)
		// Several clients at once, so that one's request meets another's commit.
		clients := 3
		for range clients {
			s.Go(func() {
				for range 12 {
					actAtRandom(s)
					rested := false
					s.After(time.Duration(r.ExpFloat64()*r.Float64()*float64(3*time.Second)), func() { rested = true })
					s.Await("a rest", func() bool { return rested })
				}
				clients--
			})
		}
		s.Await("the clients", func() bool { return clients == 0 })
		for _, status := range call(s, &messages.ListWorkflowsRequest{Live: true}).Workflows {
			if last, err := messages.Call(s.Context(), s.Pool, &messages.WatchRequest{Workflow: ref(status.Id)}); err == nil {
				require.NotContains(s, last.Status.Reason, "damaged")
			}
		}
		s.Heal()
		s.Advance(keep + 10*time.Second)
		require.Empty(s, call(s, &messages.ListWorkflowsRequest{}).Workflows)
	})
}

// actAtRandom sends one request, which may well be refused.
func actAtRandom(s *scene) {
	r, ctx := s.Rand(), s.Context()
	id, key := 1+r.Int64N(6), fmt.Sprint("k", r.IntN(3))
	var err error
	switch r.IntN(6) {
	case 0:
		_, err = messages.Call(ctx, s.Pool, &messages.RetryRequest{Workflow: ref(id)})
	case 1, 2:
		err = s.forget(id)
	case 3:
		spec := &messages.Workflow{After: []int64{id}, Steps: []*messages.Step{batch("later", 2, time.Second)}}
		spec.Keep = dur(time.Duration(1+r.IntN(5)) * time.Second)
		_, err = messages.Call(ctx, s.Pool, &messages.SubmitRequest{Workflow: spec})
	default:
		derived := batch("derived", 1, time.Millisecond, func(step *messages.Step) { step.Each = &messages.Each{From: "listed"} })
		spec := &messages.Workflow{Steps: []*messages.Step{s.uploaded(key, 10), derived}}
		_, err = messages.Call(ctx, s.Pool, &messages.SubmitRequest{Workflow: spec, Key: key, Submitter: "ana"})
	}
	if err != nil {
		require.NotContains(s, []messages.Refusal_Code{messages.Refusal_CODE_UNSPECIFIED, messages.Refusal_CODE_DATA_LOSS}, messages.CodeOf(err), "%v", err)
	}
}

func TestAWorkerIsForgottenAfterThirtyDaysOffline(t *testing.T) {
	const day = 24 * time.Hour
	explore(t, func(s *scene) {
		call(s, &messages.DrainRequest{Worker: "w1"})
		s.Worker(0).Crash()
		s.Worker(1).Shutdown()
		s.Advance(20 * day)
		s.RestartLeader()
		s.Worker(1).Start()
		s.Advance(day)
		s.Worker(1).Crash()
		s.Advance(8 * day)
		require.NotNil(s, s.worker("w1"))
		s.Advance(2 * day)
		require.Nil(s, s.worker("w1"))
		s.RestartLeader()
		require.Nil(s, s.worker("w1"))
		require.NotNil(s, s.worker("w2"), "its days count from when it last left")
		s.Worker(0).Start()
		s.succeeds(s.submit(batch("job", 1, time.Second)))
	}, testkit.Workers(2), testkit.Settings(&messages.Settings{HeartbeatTimeout: dur(3 * time.Hour), HeartbeatInterval: dur(time.Hour), ProraterInterval: dur(time.Hour)}))
}

func TestAWorkflowThatUsedAFeatureCanBeForgotten(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		id := s.submit(batch("job", 1, time.Millisecond, func(step *messages.Step) { step.Linger = dur(time.Second) }))
		s.Advance(time.Minute)
		require.NoError(s, s.forget(id))
		require.True(s, s.forgotten(id))
	})
}
