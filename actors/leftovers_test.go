package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func leaves(program string, runsOn time.Duration) func(testkit.Command) testkit.Exit {
	return func(testkit.Command) testkit.Exit {
		return testkit.Exit{Stdout: "early\n", Leftover: &testkit.Leftover{Program: program, After: runsOn, Stdout: "late\n"}}
	}
}

func timeLimit(d time.Duration) func(*messages.Step) {
	return func(s *messages.Step) { s.Timeout = dur(d) }
}

func lingersAnHour(s *messages.Step) { s.Linger = dur(time.Hour) }

func TestWhatALeftoverPrintsInTimeIsPartOfTheResult(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = leaves("gzip", time.Minute)
		reader := batch("reader", 1, time.Second, lingersAnHour, func(step *messages.Step) { step.Gather = []string{"writer"} })
		id := s.submit(batch("writer", 1, time.Second, lingersAnHour), reader)
		s.succeeds(id)
		require.Equal(s, "early\nlate\n", string(s.runsOf("reader")[0].Stdin))
		require.Nil(s, s.status(id).Leftovers)
	})
}

func TestEndedLeftoversAreSummedUpAcrossAChangeOfLeader(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = leaves("gzip", 3*time.Second)
		id := s.submit(batch("job", 4, time.Second))
		s.started(3)
		s.RestartLeader()
		s.succeeds(id)
		require.EqualValues(s, 4, s.status(id).Leftovers.GetAttempts())
		require.Equal(s, []string{"gzip"}, s.status(id).Leftovers.GetPrograms())
		require.Equal(s, []string{"gzip"}, s.jobs(id)[0].Attempts[0].Leftovers)
	})
}

func TestATimeoutAndACancelCutALingerShort(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = leaves("daemon", testkit.Forever)
		s.succeeds(s.submit(batch("timed", 1, time.Second, lingersAnHour, timeLimit(5*time.Second))))
		id := s.submit(batch("cancelled", 1, time.Second, lingersAnHour))
		s.Advance(5 * time.Second)
		s.cancel(id)
		s.wait(id)
		require.Equal(s, [][]string{{"cancelled"}}, s.outcomes(id))
		require.Less(s, s.Elapsed(), time.Minute)
	})
}

func TestAFrozenWorkerTimesOutOnlyTheJobThatWasLate(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			return testkit.Exit{After: []time.Duration{time.Second, 3 * time.Second}[c.Index-1]}
		}
		id := s.submit(batch("job", 2, 0, timeLimit(2*time.Second), func(step *messages.Step) { step.KillAfter = dur(0) }))
		worker := s.started(2).Worker
		worker.Pause()
		s.Advance(10 * time.Second)
		worker.Resume()
		s.wait(id)
		require.Equal(s, [][]string{{"succeeded"}, {"timed_out"}}, s.outcomes(id))
	}, testkit.Like(testkit.Machine{CPUs: 2}))
}
