package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/testkit"
)

const aDay = 24 * time.Hour

// makeSuspects restarts the only worker four times under what runs there.
func (s *scene) makeSuspects() {
	for range 4 {
		s.Advance(5 * time.Second)
		s.Worker(0).Restart()
	}
}

func TestALongSuspectHasItsWorkerOnlyForAMoment(t *testing.T) {
	exploreSeeds(t, 3, func(s *scene) {
		long := s.submit(batch("long", 3, aDay))
		s.makeSuspects()
		s.Advance(3 * time.Second)
		other := s.submit(batch("other", 5, time.Second))
		require.Contains(s, s.why(other), "to see whether it kills its workers")
		s.Advance(20 * time.Second)
		require.Equal(s, succeeded, s.status(other).State)
		require.EqualValues(s, 3, s.status(long).Counts.Running)
		s.cancel(long)
	}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 4}))
}

func TestASuspectDoesNotWaitLongForAWorkerToEmpty(t *testing.T) {
	exploreSeeds(t, 3, func(s *scene) {
		suspect := s.submit(batch("suspect", 1, aDay))
		for range 3 {
			s.Advance(5 * time.Second)
			s.Worker(0).Restart()
		}
		s.Advance(5 * time.Second)
		s.AddWorker(testkit.Machine{CPUs: 4})
		long := s.submit(batch("long", 1, aDay))
		stream := s.submit(batch("stream", 150, time.Second))
		s.Advance(time.Second)
		s.Worker(0).Crash()
		s.Advance(19 * time.Second)
		require.Contains(s, s.why(stream), "being emptied for up to 10s, to see whether a job kills its workers")
		require.Contains(s, s.why(suspect), "needs a worker to itself")
		s.Advance(10 * time.Second)
		require.EqualValues(s, 1, s.status(suspect).Counts.Running)
		s.succeeds(stream)
		require.Less(s, s.Elapsed(), 2*time.Minute)
		s.cancel(long)
		s.cancel(suspect)
	}, testkit.Workers(1))
}

func TestAJobThatKillsItsWorkerLateSparesItsLongNeighbours(t *testing.T) {
	exploreSeeds(t, 2, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Index == 3 {
				s.After(time.Minute, c.Worker.Restart)
			}
			return testkit.Exit{}
		}
		id := s.submit(batch("job", 4, 3*time.Minute))
		counts := s.wait(id).Counts
		require.Equal(s, []int64{3, 1}, []int64{counts.Succeeded, counts.Failed})
		require.Equal(s, failed, s.jobs(id)[2].State)
	}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 4}))
}

func TestAJobThatKillsItsWorkerFailsThoughItIsNeverAlone(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "killer" {
				s.After(20*time.Second, c.Worker.Restart)
			}
			return testkit.Exit{}
		}
		killer := s.submit(batch("killer", 1, aDay))
		stream := s.submit(batch("stream", 300, 3*time.Second))
		require.Contains(s, s.wait(killer).Reason, "it lost its worker 20 times")
		s.succeeds(stream)
	}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 2}))
}

func TestASuspectThatIsParkedLetsItsChildrenIn(t *testing.T) {
	exploreParking(t, testkit.Machine{}, func(s *scene) {
		parent := s.parent(spells{6 * time.Second, time.Minute})
		s.makeSuspects()
		s.Advance(time.Second)
		start := s.Elapsed()
		s.succeeds(s.submit(batch("child", 1, time.Second)))
		require.Less(s, s.Elapsed()-start, 10*time.Second)
		s.succeeds(parent)
	})
}
