package actors_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// nap takes as long as its input says, and returns it.
var nap = cluster.Func("nap", func(ctx context.Context, d time.Duration) (time.Duration, error) {
	return d, cluster.Sleep(ctx, d)
})

const blink = 10 * time.Microsecond

func blinks(n int) []time.Duration { return slices.Repeat([]time.Duration{blink}, n) }

// submitNaps submits a workflow for each input, all at once, as the callers of a service would.
func (s *scene) submitNaps(inputs []time.Duration, options ...cluster.Option) []*cluster.Future[time.Duration] {
	futures, submitted := make([]*cluster.Future[time.Duration], len(inputs)), 0
	for i, input := range inputs {
		s.Go(func() {
			var err error
			futures[i], err = nap.Submit(s.Context(), s.Pool, input, options...)
			require.NoError(s, err)
			submitted++
		})
	}
	s.Await("the submits to be answered", func() bool { return submitted == len(inputs) })
	return futures
}

// napsSucceed demands that each of the workflows ends with one attempt.
func (s *scene) napsSucceed(futures []*cluster.Future[time.Duration]) {
	for _, future := range futures {
		s.succeeds(future.ID())
		require.Equal(s, [][]string{{"succeeded"}}, s.outcomes(future.ID()))
	}
}

// stallNaps returns when a slow nap has the only slot, and twenty quick ones have been sent ahead to wait behind it. The
// slow one was itself sent ahead.
func (s *scene) stallNaps(long time.Duration) (slow int64, behind []*cluster.Future[time.Duration]) {
	s.napsSucceed(s.submitNaps(blinks(1)))
	s.submitNaps([]time.Duration{30 * time.Millisecond})
	slow = s.submitNaps([]time.Duration{long})[0].ID()
	behind = s.submitNaps(blinks(20))
	s.Advance(60 * time.Millisecond)
	require.EqualValues(s, 1, s.status(slow).Counts.Running)
	for _, future := range behind {
		require.EqualValues(s, 1, s.status(future.ID()).Counts.Waiting)
		require.Contains(s, s.why(future.ID()), `was sent ahead to worker "w1", where it waits behind`)
	}
	return slow, behind
}

func TestWorkflowsOfOneQuickFunctionShareCommits(t *testing.T) {
	for name, machine := range map[string]testkit.Machine{"new": {CPUs: 2}, "released": {CPUs: 2, Lacks: oldMachine.Lacks}} {
		t.Run(name, func(t *testing.T) {
			exploreSeeds(t, 2, func(s *scene) {
				futures := s.submitNaps(blinks(400))
				s.Advance(150 * time.Millisecond)
				// One at a time in each slot, they would take 200 commits and most of a second.
				require.Less(s, s.Commits(), 40)
				require.Empty(s, call(s, &messages.ListWorkflowsRequest{Live: true}).Workflows)
				s.napsSucceed(futures)
			}, testkit.Machines(machine), testkit.Funcs(nap))
		})
	}
}

func TestASlowJobHoldsNoOtherWorkflowWhileASlotIsFree(t *testing.T) {
	explore(t, func(s *scene) {
		_, behind := s.stallNaps(time.Hour)
		start := s.Elapsed()
		s.AddWorker(testkit.Machine{})
		s.succeeds(behind[0].ID())
		require.Less(s, s.Elapsed()-start, 200*time.Millisecond)
		s.napsSucceed(behind)
	}, testkit.Workers(1), testkit.Funcs(nap))
}

func TestASlowJobHoldsOtherWorkflowsOnlyBrieflyThoughNoSlotIsEverFree(t *testing.T) {
	exploreSeeds(t, 3, func(s *scene) {
		_, behind := s.stallNaps(time.Hour)
		start := s.Elapsed()
		batch, err := nap.Map(s.Context(), s.Pool, slices.Repeat([]time.Duration{10 * time.Millisecond}, 200))
		require.NoError(s, err)
		s.AddWorker(testkit.Machine{CPUs: 1})
		s.napsSucceed(behind)
		require.Less(s, s.Elapsed()-start, 500*time.Millisecond)
		s.succeeds(batch.ID())
	}, testkit.Workers(1), testkit.Funcs(nap))
}

func TestOnlyTheJobThatRanInASharedSlotIsChargedWithALostWorker(t *testing.T) {
	for name, disturb := range map[string]func(*scene){
		"restart":     func(s *scene) { s.Worker(0).Restart() },
		"and leader":  func(s *scene) { s.Worker(0).Restart(); s.RestartLeader() },
		"leader then": func(s *scene) { s.RestartLeader(); s.Advance(5 * time.Second); s.Worker(0).Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				slow, behind := s.stallNaps(time.Minute)
				disturb(s)
				s.succeeds(slow)
				require.Equal(s, [][]string{{"lost", "succeeded"}}, s.outcomes(slow))
				s.napsSucceed(behind)
			}, testkit.Workers(1), testkit.Funcs(nap))
		})
	}
}

func TestAQuickFunctionThatKillsItsWorkerFailsAloneAmongOtherWorkflows(t *testing.T) {
	testkit.Explore(t, seeds.Count(5), func(sim *testkit.Sim) {
		var s *scene
		deadly := cluster.Func("deadly", func(ctx context.Context, kills bool) (bool, error) {
			if kills {
				sim.After(0, s.Worker(0).Restart)
			}
			return kills, cluster.Sleep(ctx, blink)
		})
		s = newScene(sim, testkit.Workers(1), testkit.Funcs(deadly))
		const killer = 40
		futures := make([]*cluster.Future[bool], 60)
		for i := range futures {
			s.Advance(time.Microsecond)
			s.Go(func() {
				var err error
				futures[i], err = deadly.Submit(s.Context(), s.Pool, i == killer)
				require.NoError(s, err)
			})
		}
		s.Advance(5 * time.Minute)
		losses := 0
		for _, future := range slices.Concat(futures[:killer], futures[killer+1:]) {
			s.succeeds(future.ID())
			losses += len(s.outcomes(future.ID())[0]) - 1
		}
		// The first time, the leader can only blame the job that it last knew to run.
		require.LessOrEqual(s, losses, 1)
		require.Contains(s, s.wait(futures[killer].ID()).Reason, "it lost its worker 6 times")
	})
}

func TestCancellingInASharedSlotStopsOnlyThatWorkflow(t *testing.T) {
	explore(t, func(s *scene) {
		slow, behind := s.stallNaps(time.Hour)
		s.cancel(behind[3].ID())
		require.Equal(s, cancelled, s.wait(behind[3].ID()).State)
		require.Equal(s, [][]string{{}}, s.outcomes(behind[3].ID()))
		s.cancel(slow)
		s.napsSucceed(slices.Delete(behind, 3, 4))
		require.Equal(s, [][]string{{"cancelled"}}, s.outcomes(slow))
	}, testkit.Workers(1), testkit.Funcs(nap))
}

// randomNaps submits a burst of one-job workflows of a function that is usually quick, and cancels a few.
func (s *scene) randomNaps(most int) {
	r := s.Rand()
	inputs := make([]time.Duration, 1+r.IntN(most))
	for i := range inputs {
		inputs[i] = []time.Duration{blink, time.Millisecond}[r.IntN(2)]
		if r.IntN(40) == 0 {
			inputs[i] = time.Duration(r.ExpFloat64() * float64(time.Second))
		}
	}
	for i, future := range s.submitNaps(inputs, cluster.CPUs([]float64{1, 1, 1, 0.5}[r.IntN(4)])) {
		switch r.IntN(20) {
		case 0:
			s.cancel(future.ID())
		case 1:
			s.Go(func() {
				if result, err := future.Wait(s.Context()); err == nil {
					require.Equal(s, inputs[i], result)
				}
			})
		}
	}
}

func TestSharedSlotsKeepThePromisesWhenFaultsStrikeABusyService(t *testing.T) {
	testkit.Explore(t, seeds.Count(25), func(sim *testkit.Sim) {
		r := sim.Rand()
		settings := &messages.Settings{Share: messages.Share(r.IntN(3)), MaxTransfers: []int32{0, 0, 7}[r.IntN(3)]}
		s := newScene(sim, testkit.Workers(1+r.IntN(3)), testkit.Settings(settings), testkit.Funcs(nap))
		for range 5 {
			// Chaos would seldom strike in the milliseconds for which a burst lasts.
			const burst = 40 * time.Millisecond
			w := s.Worker(r.IntN(len(s.Workers())))
			faults := []func(){w.Restart, w.Partition, w.Pause, w.Panic, w.Shutdown, s.RestartLeader, s.ReplaceLeader, s.CrashAfterCommit, func() {}}
			s.After(time.Duration(r.Int64N(int64(burst))), faults[r.IntN(len(faults))])
			if r.IntN(3) == 0 {
				_, err := nap.Map(s.Context(), s.Pool, blinks(100), cluster.MaxParallel(r.IntN(2)))
				require.NoError(s, err)
			}
			s.randomNaps(60)
			s.Advance(burst + time.Duration(r.ExpFloat64()*r.Float64()*float64(5*time.Second)))
			s.Heal()
		}
	})
}
