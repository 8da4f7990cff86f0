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

// stall submits n short jobs, and returns when the 300th, which takes long, has others waiting behind it.
func (s *scene) stall(n int64, long time.Duration, edits ...func(*messages.Step)) (id int64, stalled *testkit.Worker) {
	s.behave = func(c testkit.Command) testkit.Exit {
		if c.Step == "job" && c.Index == 300 && stalled == nil {
			stalled = c.Worker
			return testkit.Exit{After: long}
		}
		return testkit.Exit{}
	}
	id = s.submit(batch("job", n, time.Millisecond, edits...))
	s.Await("the long job to start", func() bool { return stalled != nil })
	s.Advance(30 * time.Millisecond)
	return id, stalled
}

// extraAttempts gives the outcomes of the jobs that did anything but succeed at once, by index.
func (s *scene) extraAttempts(id int64) map[int][]string {
	extra := map[int][]string{}
	for i, outcomes := range s.outcomes(id) {
		if !slices.Equal(outcomes, []string{"succeeded"}) {
			extra[i+1] = outcomes
		}
	}
	return extra
}

func job300TakesAges(c testkit.Command) testkit.Exit {
	if c.Index == 300 {
		return testkit.Exit{After: ages}
	}
	return testkit.Exit{}
}

func TestShortJobsAreSentAheadAndTakenBackFromBehindALongOne(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = job300TakesAges
		id := s.submit(batch("job", 1000, time.Millisecond))
		s.Advance(200 * time.Millisecond)
		require.LessOrEqual(s, s.status(id).Counts.Running, int64(2))
		// With a round trip for each job, these would take five seconds.
		s.Advance(1300 * time.Millisecond)
		require.EqualValues(s, 999, s.status(id).Counts.Succeeded)
		s.succeeds(id)
		for _, outcomes := range s.outcomes(id) {
			require.Equal(s, []string{"succeeded"}, outcomes)
		}
	}, testkit.Workers(2))
}

func TestJobsSentAheadAreTakenBackThoughTheFirstRecallIsLost(t *testing.T) {
	for name, disturb := range map[string]func(*scene){
		"link":   func(s *scene) { s.Worker(0).Partition() },
		"leader": func(s *scene) { s.Worker(0).Partition(); s.ReplaceLeader() },
	} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				s.behave = job300TakesAges
				id := s.submit(batch("job", 1000, time.Millisecond))
				s.Advance(2 * time.Second)
				disturb(s)
				s.AddWorker(testkit.Machine{})
				s.Advance(5 * time.Second)
				s.Worker(0).Reconnect()
				s.Advance(10 * time.Second)
				require.EqualValues(s, 999, s.status(id).Counts.Succeeded)
			}, testkit.Workers(1))
		})
	}
}

func TestJobsSentAheadAreNotAttemptsUntilTheyStart(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(*scene, *testkit.Worker)
		want    map[int][]string
	}{
		"crash":    {func(_ *scene, w *testkit.Worker) { w.Crash() }, map[int][]string{300: {"lost", "succeeded"}}},
		"restart":  {func(_ *scene, w *testkit.Worker) { w.Restart() }, map[int][]string{300: {"lost", "succeeded"}}},
		"shutdown": {func(_ *scene, w *testkit.Worker) { w.Shutdown() }, map[int][]string{300: {"handed_back", "succeeded"}}},
		"leader":   {func(s *scene, _ *testkit.Worker) { s.RestartLeader() }, map[int][]string{}},
		"both":     {func(s *scene, w *testkit.Worker) { w.Crash(); s.RestartLeader() }, map[int][]string{300: {"lost", "succeeded"}}},
	} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				id, stalled := s.stall(500, ages)
				c.disturb(s, stalled)
				s.succeeds(id)
				require.Equal(s, c.want, s.extraAttempts(id))
			}, testkit.Workers(2))
		})
	}
}

func TestATimeoutCountsFromTheStartOfAJobSentAhead(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(batch("job", 300, time.Millisecond, func(step *messages.Step) { step.Timeout = dur(2 * time.Millisecond) })))
	})
}

func TestOtherWorkGoesBeforeJobsSentAhead(t *testing.T) {
	explore(t, func(s *scene) {
		s.stall(1000, 200*time.Millisecond)
		before := len(s.ran)
		s.submit(batch("other", 1, time.Second))
		require.Equal(s, "other", s.started(before+1).Step)
	})
	explore(t, func(s *scene) {
		s.succeeds(s.submit(
			batch("job", 1000, time.Millisecond), batch("gate", 1, 200*time.Millisecond, priority(1), needs(cpus(0))),
			batch("urgent", 1, time.Second, priority(1), after("gate")),
		))
		require.Less(s, s.runsOf("urgent")[0].at-s.runsOf("gate")[0].at, 250*time.Millisecond)
	})
}

func TestNoJobSentAheadStartsOnADrainedWorker(t *testing.T) {
	for name, then := range map[string]func(*scene){"plain": func(*scene) {}, "leader": func(s *scene) { s.RestartLeader() }} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				id, stalled := s.stall(1000, 500*time.Millisecond)
				before := len(s.ran)
				call(s, &messages.DrainRequest{Worker: stalled.Name()})
				then(s)
				s.Advance(time.Minute)
				require.Equal(s, before, len(s.ran))
				s.cancel(id)
			})
		})
	}
}

func TestNoJobSentAheadStartsAfterItsCancellation(t *testing.T) {
	for name, c := range map[string]struct {
		long          time.Duration
		before, after func(*scene)
	}{
		"connected": {long: 200 * time.Millisecond, before: func(*scene) {}, after: func(*scene) {}},
		"cut off":   {3 * time.Second, func(s *scene) { s.Worker(0).Partition() }, func(s *scene) { s.Advance(time.Minute) }},
		"back":      {30 * time.Second, func(s *scene) { s.Worker(0).Partition() }, func(s *scene) { s.Advance(time.Minute) }},
		"new leader": {50 * time.Millisecond, func(s *scene) {
			s.CrashLeader()
			s.Advance(200 * time.Millisecond)
			s.Worker(0).Pause()
			s.StartLeader()
		}, func(s *scene) { s.Advance(50 * time.Millisecond) }},
	} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				id, _ := s.stall(1000, c.long)
				before := len(s.ran)
				c.before(s)
				s.cancel(id)
				c.after(s)
				s.Heal()
				s.Advance(time.Minute)
				require.Equal(s, before, len(s.ran))
				require.Equal(s, cancelled, s.wait(id).State)
			})
		})
	}
}

func TestJobsSentAheadLeaveAFunctionThatWillNotStop(t *testing.T) {
	deaf := cluster.Func("deaf", func(ctx context.Context, n int) (int, error) {
		if n == 20 {
			return 0, cluster.Sleep(context.WithoutCancel(ctx), ages)
		}
		return n, nil
	}, cluster.Timeout(100*time.Millisecond), cluster.KillAfter(time.Millisecond))
	explore(t, func(s *scene) {
		inputs := make([]int, 300)
		for i := range inputs {
			inputs[i] = i
		}
		_, err := deaf.Map(s.Context(), s.Pool, inputs)
		require.NoError(s, err)
		s.Advance(time.Minute)
		require.EqualValues(s, 299, s.status(1).Counts.Succeeded)
	}, testkit.Workers(2), testkit.Funcs(deaf), testkit.JobsTake(20*time.Millisecond))
}

func TestJobsTakenBackKeepTheirTurnUnderFirstComeSharing(t *testing.T) {
	explore(t, func(s *scene) {
		id, stalled := s.stall(500, ages)
		stalled.Pause()
		s.submit(batch("later", 10, time.Second))
		s.Advance(5 * time.Second)
		stalled.Resume()
		s.Advance(2 * time.Second)
		require.EqualValues(s, 499, s.status(id).Counts.Succeeded)
	}, testkit.Workers(2), testkit.Settings(&messages.Settings{Share: messages.Share_SHARE_FIFO}))
}

func TestAMachineThatFailsEverythingIsSentNothingAhead(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Worker.Name() == "broken" {
				return testkit.Exit{Code: 1}
			}
			return testkit.Exit{}
		}
		id := s.submit(batch("job", 1000, time.Millisecond))
		s.started(100)
		s.AddWorker(testkit.Machine{Name: "broken", CPUs: 4})
		require.LessOrEqual(s, s.wait(id).Counts.Failed, int64(20))
	})
}

func TestJobsSentAheadShareTheGPUOfTheirSlot(t *testing.T) {
	explore(t, func(s *scene) {
		busy := map[string]time.Duration{}
		s.behave = func(c testkit.Command) testkit.Exit {
			gpu := c.Env[len(c.Env)-1]
			require.GreaterOrEqual(s, s.Elapsed(), busy[gpu])
			busy[gpu] = s.Elapsed() + time.Millisecond
			return testkit.Exit{}
		}
		s.succeeds(s.submit(batch("job", 500, time.Millisecond, needs(gpus(1)))))
		require.Len(s, busy, 2)
	}, testkit.Like(testkit.Machine{CPUs: 8, GPUs: 2}))
}

func TestShortJobsThatTurnLongKeepThePromisesUnderChaos(t *testing.T) {
	testkit.Explore(t, seeds.Count(30), func(sim *testkit.Sim) {
		r := sim.Rand()
		s := newScene(sim, testkit.Workers(1+r.IntN(3)), testkit.Settings(&messages.Settings{Share: messages.Share(r.IntN(3))}))
		s.behave = func(testkit.Command) testkit.Exit {
			if r.IntN(100) == 0 {
				return testkit.Exit{After: time.Duration(r.ExpFloat64() * float64(3*time.Second)), Code: r.IntN(2)}
			}
			return testkit.Exit{}
		}
		s.Chaos(time.Minute)
		for range 4 {
			id := s.submit(batch("job", 150, time.Millisecond, retries(r.Int32N(2)), func(step *messages.Step) { step.MaxParallel = r.Int32N(3) }))
			s.Advance(time.Duration(r.ExpFloat64() * float64(200*time.Millisecond)))
			if r.IntN(3) == 0 {
				s.cancel(id)
				s.retry(id)
			}
			s.Advance(time.Duration(r.ExpFloat64() * r.Float64() * float64(10*time.Second)))
		}
	})
}
