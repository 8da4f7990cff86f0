package actors_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// addRandomLifetimes has some machines end by themselves and come back.
func addRandomLifetimes(r *rand.Rand, machines []testkit.Machine) {
	for i := range machines {
		m := &machines[i]
		m.TimeLimit = []time.Duration{0, 45 * time.Second, 70 * time.Second, 4 * time.Minute}[r.IntN(4)]
		m.IdleTimeout = []time.Duration{0, 0, 3 * time.Second, 40 * time.Second}[r.IntN(4)]
		m.RestartAfter = 10 * time.Millisecond << r.IntN(11)
	}
}

// addLastingTwins gives each machine that ends by itself a twin that stays, some time after the chaos. A gang might otherwise
// never find all its workers there at once with enough time left.
func (s *scene) addLastingTwins(machines []testkit.Machine) {
	for _, m := range machines {
		if m.IdleTimeout > 0 || m.TimeLimit > 0 {
			m.IdleTimeout, m.TimeLimit = 0, 0
			s.After(2*chaosLasts, func() { s.AddWorker(m) })
		}
	}
}

// unestimated makes a step's jobs take the pool's time, of which placement knows nothing.
func unestimated(s *messages.Step) { s.Estimate = nil }

func TestAWorkerTakesNoJobThatIsLongerThanItHasLeft(t *testing.T) {
	explore(t, func(s *scene) {
		// The jobs wait in one class until the first worker with a limit joins.
		long := s.submit(batch("long", 2, 2*time.Minute))
		short := s.submit(batch("slow", 1, 2*time.Minute), batch("quick", 3, time.Second))
		brief := s.AddWorker(testkit.Machine{Name: "brief", TimeLimit: time.Minute})
		s.Advance(10 * time.Second)
		require.Len(s, s.ran, 3)
		require.Len(s, s.runsOf("quick"), 3)
		require.InDelta(s, 37, s.worker("brief").TimeLeft.AsDuration().Seconds(), 1)
		require.Regexp(s, `needs 2m0s by its estimate .* has more than 3\d(\.\d)?s left before its time limit`, s.why(long))

		s.AddWorker(testkit.Machine{Name: "lasting"})
		s.Advance(time.Second)
		require.Nil(s, s.worker("lasting").TimeLeft)
		require.Contains(s, s.why(long), `it needs 2m0s, which is more time than is left to worker "brief"`)
		s.succeeds(long)
		s.succeeds(short)
		require.True(s, brief.Gone())
		require.NoError(s, brief.Err())
		require.Nil(s, s.worker("brief").TimeLeft)
		require.NotNil(s, s.worker("brief").OfflineAt)
	}, testkit.Workers(0))
}

func TestANewLeaderLearnsHowLongAWorkerHasLeft(t *testing.T) {
	explore(t, func(s *scene) {
		s.Advance(20 * time.Second)
		s.RestartLeader()
		id := s.submit(batch("long", 1, 30*time.Second))
		s.Advance(10 * time.Second)
		require.Empty(s, s.ran)
		s.cancel(id)
	}, testkit.Machines(testkit.Machine{TimeLimit: time.Minute}))
}

func TestAGangWaitsForWorkersThatAllHaveTheTime(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("gang", 1, time.Minute, func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} }))
		s.Advance(5 * time.Second)
		require.Empty(s, s.ran)
		require.Contains(s, s.why(id), `more time than is left to worker "w2"`)
		s.AddWorker(testkit.Machine{TimeLimit: 2 * time.Minute})
		s.succeeds(id)
		require.Len(s, s.ran, 2)
	}, testkit.Machines(testkit.Machine{}, testkit.Machine{TimeLimit: time.Minute}))
}

func TestAWorkerIsNotHeldForAJobForWhichItHasNoTimeLeft(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("blocker", 1, 80*time.Second))
		s.started(1)
		large := s.submit(batch("large", 1, 60*time.Second, needs(cpus(2))))
		s.submit(batch("small", 30, time.Second, unestimated))
		s.Advance(30 * time.Second)
		require.Contains(s, s.why(large), "being held for it")
		s.Advance(45 * time.Second)
		require.Len(s, s.runsOf("small"), 30)
		s.cancel(large)
	}, testkit.Machines(testkit.Machine{CPUs: 2, TimeLimit: 113 * time.Second}), testkit.JobsTake(time.Second))
}

func TestJobsAreHandedBackWithRoomForTheirKillAfter(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{IgnoresTerm: true} }
		id := s.submit(batch("usual", 1, 0, unestimated), batch("slow", 1, 0, unestimated, func(step *messages.Step) { step.KillAfter = dur(time.Minute) }))
		s.Advance(2 * time.Minute)
		require.Equal(s, [][]string{{"handed_back"}, {"handed_back"}}, s.outcomes(id))
		for _, job := range s.jobs(id) {
			ran := time.Duration(job.Attempts[0].EndedUnixNano - job.Attempts[0].StartedUnixNano)
			require.InDelta(s, 117, ran.Seconds(), 1)
			require.Contains(s, job.Attempts[0].Error, "time limit")
		}
		s.cancel(id)
	}, testkit.Machines(testkit.Machine{CPUs: 2, TimeLimit: 2 * time.Minute}), testkit.JobsTake(time.Hour))
}

func TestWorkGoesOnThroughWorkersThatEndInTheMiddleOfJobs(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("sweep", 20, 0, unestimated))
		s.succeeds(id)
		require.Contains(s, slices.Concat(s.outcomes(id)...), "handed_back")
		require.Nil(s, s.status(id).Notices)
	}, testkit.Machines(testkit.Machine{CPUs: 2, TimeLimit: 20 * time.Second, RestartAfter: time.Second}), testkit.JobsTake(9*time.Second))
}

func TestAJobThatIsLongerThanAnyWorkerLivesIsReportedAndFailsInTheEnd(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("endless", 1, 0, unestimated, retries(1)))
		s.started(2)
		require.Contains(s, s.status(id).Notices.GetFirst()[0], "most of its worker's life")
		s.RestartLeader()
		require.Equal(s, failed, s.wait(id).State)
		require.Len(s, s.ran, messages.MaxOutlivedWorkers+2)
		require.Contains(s, s.jobs(id)[0].Error, "it outlived 7 workers")
		require.Contains(s, s.status(id).Reason, "outlived")

		s.retry(id)
		s.wait(id)
		require.Len(s, s.ran, 2*(messages.MaxOutlivedWorkers+2))
	}, testkit.Machines(testkit.Machine{TimeLimit: 20 * time.Second, RestartAfter: time.Second}), testkit.JobsTake(time.Hour))
}

func TestAWorkerThatIsCutOffEndsAtItsTimeLimit(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("done", 1, 5*time.Second))
		w := s.started(1).Worker
		w.Partition()
		s.Advance(40 * time.Second)
		require.False(s, w.Gone(), "its result keeps it from being idle")
		s.Advance(20 * time.Second)
		require.True(s, w.Gone())
	}, testkit.Machines(testkit.Machine{IdleTimeout: time.Second, TimeLimit: time.Minute}))
}

func TestAnIdleWorkerStaysUntilItsResultIsAcknowledged(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("done", 1, 5*time.Second))
		w := s.started(1).Worker
		s.CrashLeader()
		s.Advance(time.Minute)
		s.StartLeader()
		s.succeeds(id)
		require.Len(s, s.ran, 1)
		require.False(s, w.Gone())
		s.Advance(3 * time.Second)
		require.True(s, w.Gone())
	}, testkit.Machines(testkit.Machine{IdleTimeout: 2 * time.Second}))
}

func TestAJobThatCrossesAnIdleWorkersGoodbyeIsNotLost(t *testing.T) {
	exploreSeeds(t, 40, func(s *scene) {
		s.AddWorker(testkit.Machine{IdleTimeout: time.Second, RestartAfter: time.Second})
		s.Await("the worker to join", func() bool { return s.worker("w1").GetAccepting() })
		s.Advance(800*time.Millisecond + time.Duration(s.Rand().Int64N(int64(400*time.Millisecond))))
		id := s.submit(batch("late", 1, time.Second))
		s.succeeds(id)
		require.Equal(s, [][]string{{"succeeded"}}, s.outcomes(id))
	}, testkit.Workers(0), testkit.Latency(100*time.Millisecond, time.Millisecond))
}

func TestAnIdleWorkerThatCannotReachItsClusterEnds(t *testing.T) {
	explore(t, func(s *scene) {
		known := s.AddWorker(testkit.Machine{IdleTimeout: 5 * time.Second})
		s.Advance(time.Second)
		s.CrashLeader()
		stranger := s.AddWorker(testkit.Machine{IdleTimeout: 5 * time.Second})
		s.Advance(6 * time.Second)
		require.ErrorContains(s, stranger.Err(), "without ever reaching a leader")
		require.False(s, known.Gone(), "a job may have been on its way")
		s.Advance(15 * time.Second)
		require.True(s, known.Gone())
		require.NoError(s, known.Err())
	}, testkit.Workers(0))
}
