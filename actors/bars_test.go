package actors_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// lackDirectory keeps every command from starting on these workers, and lets it on the others.
func (s *scene) lackDirectory(workers ...string) {
	s.behave = func(c testkit.Command) testkit.Exit {
		return testkit.Exit{NoDirectory: slices.Contains(workers, c.Worker.Name())}
	}
}

func (s *scene) triesOn(worker string) (n int) {
	for _, r := range s.ran {
		if r.Worker.Name() == worker {
			n++
		}
	}
	return n
}

func inData(step *messages.Step) { step.Cwd = "/data" }

func TestAJobThatCannotStartTriesAnotherWorkerAtNoCharge(t *testing.T) {
	explore(t, func(s *scene) {
		s.lackDirectory("w2", "w4")
		id := s.submit(batch("job", 20, time.Second, inData))
		s.Advance(500 * time.Millisecond)
		require.Equal(s, `needs 1 cpu; of 5 workers that could run it: 3 busy, 2 unable to start it; `+
			`it could not start on w2, w4: working directory "/data" does not exist`+failure.StageAdvice, s.why(id))
		s.RestartLeader()
		s.succeeds(id)
		require.Len(s, s.ran, 22, "each of the two is tried once, whoever leads")
		require.Contains(s, s.outcomes(id), []string{"handed_back", "succeeded"})
		require.Equal(s, 1.0, s.worker("w2").Quality)
		call(s, &messages.ForgetRequest{Id: id})
	}, testkit.Workers(5))
}

func TestATypoCostsOneTryForEachJobAndEachWorkerAndNamesThem(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{NoProgram: true} }
		id := s.submit(batch("typo", 100, time.Second))
		require.EqualValues(s, 100, s.wait(id).Counts.Failed)
		require.LessOrEqual(s, len(s.ran), 105)
		require.Less(s, s.Elapsed(), time.Second)
		for _, job := range s.jobs(id) {
			require.Equal(s, `"typo": program not found in PATH (tried on w1, w2, w3, w4, w5)`, job.Error)
			require.EqualValues(s, 127, job.Attempts[len(job.Attempts)-1].GetExitCode())
		}
		require.Len(s, s.steps(id)["typo"].Failures, 1)
	}, testkit.Workers(5))
}

func TestWithOneSuitableWorkerAFailureToStartIsAnOrdinaryOne(t *testing.T) {
	explore(t, func(s *scene) {
		s.lackDirectory("w1")
		id := s.submit(batch("job", 2, time.Second, inData, retries(1), needs(cpus(2))))
		s.wait(id)
		require.Equal(s, [][]string{{"failed", "failed"}, {"failed", "failed"}}, s.outcomes(id))
		require.Equal(s, `working directory "/data" does not exist; if the workers do not share your disk, use --stage`, s.jobs(id)[0].Error)
	}, testkit.Machines(testkit.Machine{CPUs: 2}, testkit.Machine{CPUs: 1}))
}

func programIsItem(step *messages.Step) { step.Run = []string{"./{}"} }

func TestAProgramThatIsTheItemBarsOnlyItsOwnJob(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			return testkit.Exit{NoProgram: c.Index == 1 || c.Index == 2 && c.Worker.Name() != "w3"}
		}
		id := s.submit(batch("job", 30, time.Second, programIsItem))
		require.EqualValues(s, 29, s.wait(id).Counts.Succeeded)
		require.Equal(s, []string{"handed_back", "handed_back", "failed"}, s.outcomes(id)[0])
		require.Contains(s, s.jobs(id)[0].Error, "(tried on w1, w2, w3)")
		for _, w := range s.Workers() {
			require.Greater(s, s.triesOn(w.Name()), 8)
		}
	}, testkit.Workers(3))
}

func TestOneJobPassesOverOnlySoManyWorkers(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{NoProgram: c.Index == 1} }
		id := s.submit(batch("job", 2, time.Second, programIsItem))
		require.Equal(s, failed, s.wait(id).State)
		require.Len(s, s.outcomes(id)[0], messages.MaxJobBars+1)
	}, testkit.Workers(30))
}

func TestRetryOrARestartGivesAWorkerAnotherChance(t *testing.T) {
	chances := map[string]func(*scene, int64){
		"retry":   func(s *scene, id int64) { s.retry(id) },
		"restart": func(s *scene, _ int64) { s.Worker(1).Restart() },
		"retry, then a new leader": func(s *scene, id int64) {
			s.retry(id)
			s.RestartLeader()
		},
	}
	for name, chance := range chances {
		t.Run(name, func(t *testing.T) {
			explore(t, func(s *scene) {
				s.lackDirectory("w2")
				id := s.submit(batch("job", 60, time.Second))
				s.Advance(2 * time.Second)
				s.lackDirectory()
				s.Advance(5 * time.Second)
				require.Equal(s, 1, s.triesOn("w2"))
				chance(s, id)
				s.succeeds(id)
				require.Greater(s, s.triesOn("w2"), 15)
			}, testkit.Workers(2))
		})
	}
}

func TestJobsWaitAMinuteForTheOneWorkerThatCanStartThem(t *testing.T) {
	explore(t, func(s *scene) {
		s.lackDirectory("w2")
		id := s.submit(batch("job", 100, time.Second))
		s.Advance(3 * time.Second)
		s.Worker(0).Shutdown()
		s.Advance(30 * time.Second)
		s.Worker(0).Start()
		s.Advance(50 * time.Second)
		require.Zero(s, s.status(id).Counts.Failed)

		s.Worker(0).Shutdown()
		left := s.Elapsed()
		require.Equal(s, failed, s.wait(id).State)
		require.InDelta(s, 60, (s.Elapsed() - left).Seconds(), 5)
	}, testkit.Workers(2))
}

func TestAWorkerThatLacksOneCandidatesProgramRunsAnother(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			return testkit.Exit{NoProgram: c.Args[0] == "fast" && c.Worker.Name() == "w2"}
		}
		s.succeeds(s.submit(batch("job", 10, time.Second, func(step *messages.Step) {
			step.Candidates = []*messages.Candidate{{Run: []string{"fast"}}, {Run: []string{"slow"}}}
		})))
		require.Equal(s, 6, s.triesOn("w2"))
	}, testkit.Workers(2))
}

func TestAGangMovesOffWorkersThatCannotStartItAtNoCharge(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		s.lackDirectory("w1", "w2")
		id := s.submit(gang("train", 3, time.Minute, func(step *messages.Step) { step.Gang.Restarts = new(int32(0)) }))
		s.succeeds(id)
		require.LessOrEqual(s, s.triesOn("w1")+s.triesOn("w2"), 4, "each is tried once as the master and once as a mapper")
	}, testkit.Workers(5))
}

func TestAGangFailsWhenTheWorkersThatAreLeftCannotHoldIt(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		s.lackDirectory("w1", "w2")
		status := s.wait(s.submit(gang("train", 3, time.Minute, inData)))
		require.Equal(s, failed, status.State)
		require.Contains(s, status.Reason, `working directory "/data" does not exist (tried on w1, w2)`+failure.StageAdvice)
		require.Less(s, s.Elapsed(), 5*time.Second)
	}, testkit.Workers(4))
}
