package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestAGangThatWaitsForALoadedWorkerBlocksNobody(t *testing.T) {
	explore(t, func(s *scene) {
		s.Worker(0).SetLoad(1)
		s.Advance(time.Minute)
		id := s.submit(gang("job", 3, time.Second))
		small := s.submit(batch("small", 40, time.Second))
		s.Advance(time.Minute)
		require.Equal(s, succeeded, s.status(small).State)
		s.Worker(0).SetLoad(0)
		s.succeeds(id)
	}, testkit.Workers(3))
}

func TestAWholeMachineJobStartsUnderAStreamOfGangs(t *testing.T) {
	for name, smallJobs := range map[string]int64{"alone": 2, "among small jobs": 10_000} {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				s.behave = func(testkit.Command) testkit.Exit {
					return testkit.Exit{After: time.Duration(10_000+s.Rand().IntN(10_000)) * time.Millisecond}
				}
				small := s.submit(batch("small", smallJobs, time.Hour))
				for range 60 {
					s.submit(gang("pair", 2, time.Hour))
				}
				s.Advance(time.Second)
				large := s.submit(batch("large", 1, time.Hour, needs(cpus(8))))
				s.Advance(2 * time.Minute)
				require.Equal(s, succeeded, s.status(large).State)
				s.cancel(small)
			}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 8}))
		})
	}
}

func TestARecoveringGangAndAJobThatHasAWorkerHeldDoNotDeadlock(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("blocker", 1, time.Minute, needs(cpus(3))))
		s.started(1)
		s.ran = nil
		doomed := s.AddWorker(testkit.Machine{CPUs: 1})
		id := s.submit(gang("job", 2, time.Hour))
		s.generation(1, 2)
		large := s.submit(batch("large", 1, time.Second, needs(cpus(4))))
		s.submit(batch("small", 20, time.Second))
		s.Advance(2 * time.Minute)
		require.Contains(s, s.why(large), "held for it")
		doomed.Crash()
		s.Advance(time.Minute)
		require.EqualValues(s, 2, s.steps(id)["job"].Gang.Generation)
		s.succeeds(large)
	}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 4}))
}

func TestAGangThatBeginsToRecoverLetsGoOfWorkersHeldForAnOlderOne(t *testing.T) {
	explore(t, func(s *scene) {
		older := s.submit(batch("first", 1, time.Minute), gang("older", 3, time.Minute, after("first")))
		s.started(1)
		s.ran = nil
		younger := s.submit(gang("younger", 3, 24*time.Hour))
		members := s.generation(1, 3)
		s.Advance(2 * time.Minute)
		s.submit(batch("small", 20, time.Second))
		s.Advance(70 * time.Minute)
		members[1].Worker.Crash()
		s.Advance(2 * time.Minute)
		require.Equal(s, succeeded, s.status(older).State)
		s.cancel(younger)
	}, testkit.Workers(4))
}

func TestAGangTakesItsTurnUnderFirstComeSharing(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("early", 6, time.Minute))
		s.submit(gang("job", 2, time.Minute))
		s.Advance(time.Second)
		s.succeeds(s.submit(batch("late", 6, time.Minute)))
		at := s.runsOf("job")[0].at
		require.Greater(s, at, s.runsOf("early")[5].at)
		require.Less(s, at, s.runsOf("late")[5].at)
	}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 2}), testkit.Settings(&messages.Settings{Share: messages.Share_SHARE_FIFO}))
}

func TestTwoRecoveringGangsWaitNeitherForAThirdNorForALongJob(t *testing.T) {
	explore(t, func(s *scene) {
		s.AddWorker(testkit.Machine{CPUs: 2})
		s.submit(batch("blocker", 1, ages, needs(cpus(2))))
		s.started(1)
		s.ran = nil
		s.submit(gang("oldest", 1, time.Second, needs(cpus(2))))
		older := s.submit(gang("older", 3, time.Minute))
		first := s.generation(1, 3)
		younger := s.submit(gang("younger", 3, time.Minute))
		second := s.generation(2, 3)
		first[1].Worker.Crash()
		second[1].Worker.Crash()
		s.succeeds(older)
		s.succeeds(younger)
		require.Less(s, s.Elapsed(), 140*time.Second)
	}, testkit.Workers(6))
}

func TestGangsAndLargeJobsAllFinishInATightPoolUnderChaos(t *testing.T) {
	testkit.Explore(t, seeds.Count(100), func(sim *testkit.Sim) {
		r := sim.Rand()
		workers := 2 + r.IntN(3)
		settings := &messages.Settings{Share: messages.Share(r.IntN(3))}
		s := newScene(sim, testkit.Workers(workers), testkit.Like(testkit.Machine{CPUs: 4}), testkit.Settings(settings))
		s.Chaos(2 * time.Minute)
		var ids []int64
		for range 8 {
			each, takes := 1<<r.IntN(3), time.Duration(5+r.IntN(40))*time.Second
			step := batch("jobs", int64(1+r.IntN(12/each)), takes, needs(cpus(float64(each))))
			if r.IntN(3) > 0 {
				step = gang("gang", int32(1+r.IntN(workers*4/each)), takes, needs(cpus(float64(each))))
			}
			ids = append(ids, s.submit(step))
			switch r.IntN(6) {
			case 0:
				s.cancel(ids[r.IntN(len(ids))])
			case 1:
				s.retry(ids[r.IntN(len(ids))])
			}
			s.Advance(time.Duration(r.IntN(10_000)) * time.Millisecond)
		}
		for _, id := range ids {
			s.wait(id)
		}
		s.Advance(3 * time.Minute)
		for _, w := range s.Workers() {
			require.Zero(s, s.worker(w.Name()).GetRunning(), "no place is still held")
		}
	})
}
