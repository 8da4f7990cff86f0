package actors_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

// parkable lets a function park around any wait, so that these tests decide when each wait ends.
type parkable struct{ cluster.Handler }

type parkerKey struct{}

func (p parkable) Routine() actors.Routine {
	routine := p.Handler.Routine()
	run := routine.Run
	routine.Run = func(ctx context.Context, a *wire.Assignment, post actors.Post) *wire.Result {
		return run(context.WithValue(ctx, parkerKey{}, post), a, post)
	}
	return routine
}

func parkFor(ctx context.Context, d time.Duration) error {
	parker := ctx.Value(parkerKey{}).(actors.Parker)
	parker.Park()
	_ = cluster.Sleep(ctx, d)
	return parker.Resume()
}

// spells are the times for which a function works and waits, in turns. It begins by working.
type spells []time.Duration

var alternate = cluster.Func("alternate", func(ctx context.Context, plan spells) (time.Time, error) {
	for i, d := range plan {
		pass := cluster.Sleep
		if i%2 == 1 {
			pass = parkFor
		}
		if err := pass(ctx, d); err != nil {
			return time.Time{}, err
		}
	}
	return actors.HostOf(ctx).Now(), nil
})

func exploreParking(t *testing.T, machine testkit.Machine, scenario func(*scene)) {
	t.Helper()
	exploreSeeds(t, 3, scenario, testkit.Workers(1), testkit.Like(machine), testkit.Funcs(parkable{alternate}))
}

// parent submits a function, and lets it reach its first wait.
func (s *scene) parent(plan spells, options ...cluster.Option) int64 {
	future, err := alternate.Submit(s.Context(), s.Pool, plan, options...)
	require.NoError(s, err)
	s.Advance(time.Second)
	return future.ID()
}

func TestAParkedJobLendsItsRoomAndGoesOnBeforeNewJobs(t *testing.T) {
	for name, machine := range map[string]testkit.Machine{"one core": {CPUs: 1}, "one slot": {CPUs: 4, Slots: 1}} {
		t.Run(name, func(t *testing.T) {
			exploreParking(t, machine, func(s *scene) {
				parent := s.parent(spells{0, 10 * time.Second, time.Second})
				require.Contains(s, s.why(parent), "is parked while it waits for its children")
				others := s.submit(batch("other", 3, time.Minute))
				s.Advance(20 * time.Second)
				require.Equal(s, []int32{1, 1}, []int32{s.worker("w1").Running, s.worker("w1").Parked})
				require.Contains(s, s.why(parent), "goes on as soon as its worker has room")
				require.Contains(s, s.why(others), "parked jobs that go on first")
				s.succeeds(parent)
				require.EqualValues(s, 1, s.status(others).Counts.Succeeded)
				s.succeeds(others)
			})
		})
	}
}

func TestAListOfJobsSaysWhichAreParked(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		parent := s.parent(spells{5 * time.Second, time.Minute, time.Minute, time.Minute})
		for _, parked := range []bool{false, true, false, true} {
			require.Equal(s, parked, s.jobs(parent)[0].Parked)
			s.Advance(45 * time.Second)
		}
		parent = s.parent(spells{time.Minute, ages})
		s.Advance(2 * time.Minute)
		s.RestartLeader()
		s.Advance(20 * time.Second)
		require.True(s, s.jobs(parent)[0].Parked)
		s.Worker(0).Restart()
		s.Advance(20 * time.Second)
		require.Equal(s, running, s.jobs(parent)[0].State)
		require.False(s, s.jobs(parent)[0].Parked)
	})
}

func TestAWaitThatEndsAtOnceGivesUpNothing(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		parent := s.parent(spells{5 * time.Second, time.Millisecond, time.Second})
		s.submit(batch("other", 1, ages))
		s.succeeds(parent)
		require.Less(s, s.Elapsed(), time.Minute)
	})
}

func TestSmallJobsDoNotStarveALargeParent(t *testing.T) {
	exploreParking(t, testkit.Machine{CPUs: 4}, func(s *scene) {
		parent := s.parent(spells{0, 3 * time.Second, time.Second}, cluster.CPUs(4))
		quick := s.submit(batch("quick", 600, 20*time.Millisecond))
		slow := s.submit(batch("slow", 100, 700*time.Millisecond))
		s.succeeds(parent)
		require.Less(s, s.Elapsed(), 8*time.Second)
		s.succeeds(quick)
		s.succeeds(slow)
	})
}

func TestJobsSentAheadBehindAParentGoBack(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		plans := make([]spells, 40)
		for i := range plans {
			plans[i] = spells{time.Millisecond}
		}
		plans[10] = spells{0, ages}
		all, err := alternate.Map(s.Context(), s.Pool, plans)
		require.NoError(s, err)
		s.Advance(900 * time.Millisecond)
		require.EqualValues(s, 39, s.status(all.ID()).Counts.Succeeded)
		s.succeeds(all.ID())
	})
}

func TestAParkedJobKeepsItsMemoryAndAHoldDoesNotKeepItsChildrenOut(t *testing.T) {
	exploreParking(t, testkit.Machine{CPUs: 2, Memory: 4 << 30}, func(s *scene) {
		s.parent(spells{0, ages}, cluster.Memory(2<<30))
		large := s.submit(batch("large", 1, time.Second, needs(&messages.Needs{Memory: new(int64(3 << 30))})))
		s.succeeds(s.submit(batch("child", 20, time.Second, needs(&messages.Needs{Memory: new(int64(1 << 30))}))))
		require.Less(s, s.Elapsed(), time.Minute)
		require.Contains(s, s.why(large), "1 short of the memory or GPUs kept by 1 parked job")
		s.succeeds(large)
	})
}

func TestParkedJobsCountTowardsMaxParallel(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		plan := spells{0, time.Minute}
		all, err := alternate.Map(s.Context(), s.Pool, []spells{plan, plan, plan}, cluster.MaxParallel(2))
		require.NoError(s, err)
		s.Advance(time.Second)
		require.Equal(s, "runs at most 2 jobs at once", s.why(all.ID()))
		s.succeeds(all.ID())
	})
}

func limitedBy(key string) func(*messages.Step) {
	return func(s *messages.Step) { s.Limits = append(s.Limits, &messages.Limit{Key: key, Count: 1}) }
}

func TestAParkedJobLendsItsLimitAndWaitsForItWithoutHoldingUpItsWorker(t *testing.T) {
	exploreParking(t, testkit.Machine{CPUs: 2}, func(s *scene) {
		parent := s.parent(spells{0, 5 * time.Second, time.Second}, cluster.Limit("a", 1), cluster.Rate("r", 1, time.Hour))
		children := s.submit(batch("child", 3, time.Minute, limitedBy("a")))
		s.Advance(10 * time.Second)
		require.Contains(s, s.why(parent), `the limit "a"`)
		s.succeeds(s.submit(batch("other", 3, time.Second)))
		require.Less(s, s.Elapsed(), 20*time.Second)
		s.succeeds(parent)
		require.EqualValues(s, 1, s.status(children).Counts.Succeeded)

		rated := s.parent(spells{0}, cluster.Rate("r", 1, time.Hour))
		require.Contains(s, s.why(rated), "1 started")
		s.cancel(rated)
	})
}

func TestAParkedJobGetsTwoLimitsThatAreNeverFreeTogether(t *testing.T) {
	exploreParking(t, testkit.Machine{CPUs: 4}, func(s *scene) {
		parent := s.parent(spells{0, 5 * time.Second}, cluster.Limit("a", 1), cluster.Limit("b", 1))
		s.submit(batch("a", 40, time.Second, limitedBy("a")))
		s.Advance(time.Second / 2)
		s.submit(batch("b", 40, time.Second, limitedBy("b")))
		s.succeeds(parent)
		require.Less(s, s.Elapsed(), 20*time.Second)
	})
}

func TestALimitsPlaceIsNotKeptForAJobThatAParkedOneKeepsOut(t *testing.T) {
	exploreParking(t, testkit.Machine{CPUs: 2, Memory: 4 << 30}, func(s *scene) {
		s.parent(spells{0, ages}, cluster.Memory(3<<30), cluster.Limit("a", 1))
		large := s.submit(batch("large", 1, time.Second, limitedBy("a"), needs(&messages.Needs{Memory: new(int64(3 << 30))})))
		s.succeeds(s.submit(batch("child", 20, time.Second, limitedBy("a"))))
		require.Less(s, s.Elapsed(), time.Minute, "a real parent would wait for these for ever")
		s.succeeds(large)
	})
}

func TestAParkedJobStopsWithoutWaitingForRoom(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		unwanted := s.parent(spells{0, 5 * time.Second})
		late := s.parent(spells{0, ages}, cluster.Timeout(20*time.Second))
		s.submit(batch("other", 1, ages))
		s.Advance(10 * time.Second)
		s.cancel(unwanted)
		require.Equal(s, cancelled, s.wait(unwanted).State)
		s.wait(late)
		require.Equal(s, [][]string{{"timed_out"}}, s.outcomes(late))
		require.Less(s, s.Elapsed(), 25*time.Second)
		require.Zero(s, s.worker("w1").Parked)
	})
}

func TestAFunctionIsParkedUntilItsLastWaitEnds(t *testing.T) {
	var s *scene
	twice := cluster.Func("twice", func(ctx context.Context, abandons bool) (bool, error) {
		parker := ctx.Value(parkerKey{}).(actors.Parker)
		parker.Park()
		require.NoError(s, parkFor(ctx, 5*time.Second))
		require.EqualValues(s, 1, s.worker("w1").Parked)
		if abandons {
			return true, nil
		}
		return true, parker.Resume()
	})
	exploreSeeds(t, 3, func(scene *scene) {
		s = scene
		for _, abandons := range []bool{true, false} {
			future, err := twice.Submit(s.Context(), s.Pool, abandons)
			require.NoError(s, err)
			other := s.submit(batch("other", 1, time.Minute))
			s.Advance(30 * time.Second)
			require.Equal(s, abandons, s.status(future.ID()).State == succeeded)
			s.succeeds(other)
			s.succeeds(future.ID())
		}
	}, testkit.Workers(1), testkit.Funcs(parkable{twice}))
}

func TestANewLeaderLearnsWhatIsParked(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		first := s.parent(spells{0, time.Minute, time.Second})
		second := s.parent(spells{0, 10 * time.Second, time.Second})
		other := s.submit(batch("other", 1, 30*time.Second))
		s.Advance(15 * time.Second)
		s.RestartLeader()
		s.succeeds(second)
		s.succeeds(other)
		s.succeeds(s.submit(batch("next", 1, time.Second)))
		require.Equal(s, running, s.status(first).State)
		s.succeeds(first)
		require.Equal(s, [][]string{{"succeeded"}}, s.outcomes(first))
	})
}

func TestAParkedJobThatLosesItsWorkerKeepsItsRestarts(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		parent := s.parent(spells{0, ages})
		for range 2 * messages.MaxRestarts {
			s.Worker(0).Restart()
			s.Advance(10 * time.Second)
		}
		s.succeeds(parent)
	})
}

func TestParkingKeepsThePromisesUnderChaos(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		random := s.Rand()
		var ids []int64
		for range 6 {
			plans := make([]spells, 1+random.IntN(12))
			for i := range plans {
				for range 1 + random.IntN(6) {
					plans[i] = append(plans[i], []time.Duration{0, time.Millisecond, 3 * time.Millisecond, time.Second, 7 * time.Second}[random.IntN(5)])
				}
			}
			options := []cluster.Option{cluster.CPUs(float64(1 + random.IntN(2))), cluster.Memory(int64(random.IntN(3)) << 30)}
			if random.IntN(3) == 0 {
				options = append(options, cluster.MaxParallel(2))
			}
			for _, key := range [][]string{nil, {"one"}, {"two"}, {"one", "two"}}[random.IntN(4)] {
				options = append(options, cluster.Limit(key, map[string]int{"one": 1, "two": 2}[key]))
			}
			all, err := alternate.Map(s.Context(), s.Pool, plans, options...)
			require.NoError(s, err)
			ids = append(ids, all.ID())
		}
		s.Chaos(time.Minute)
		for _, id := range ids {
			if status := s.wait(id); status.State != succeeded {
				require.Contains(s, status.Reason, "it lost its worker")
			}
		}
		s.Advance(time.Minute)
		for _, w := range call(s, &messages.ListWorkersRequest{}).Workers {
			require.Zero(s, int64(w.Parked+w.Running)+w.Used.MilliCpus+w.Used.Memory, fmt.Sprint(w))
		}
	}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 2, Memory: 6 << 30}), testkit.Funcs(parkable{alternate}))
}
