package actors_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func resident(step *messages.Step) { step.Resident = true }

func inGroup(step *messages.Step) { step.Resident, step.ResidentGroup = true, "group" }

func onAGPU(step *messages.Step) { step.Needs = &messages.Needs{Gpus: proto.Float64(1)} }

// loadsFor has each program take this long to start, and answer with its input.
func (s *scene) loadsFor(startUp time.Duration) {
	s.behave = func(c testkit.Command) testkit.Exit {
		exit := testkit.Exit{Answer: string(c.Stdin)}
		if c.StartsProgram {
			exit.After = startUp
		}
		return exit
	}
}

func (s *scene) programsStarted() (count int) {
	for _, r := range s.ran {
		count = max(count, r.Program)
	}
	return count
}

func TestQuickResidentJobsKeepTheirSlotsFullAfterASlowStart(t *testing.T) {
	exploreSeeds(t, 2, func(s *scene) {
		s.loadsFor(5 * time.Second)
		require.Equal(s, succeeded, s.wait(s.submit(batch("score", 2000, 50*time.Microsecond, resident))).State)
		require.Equal(s, 2, s.programsStarted())
		require.Less(s, s.ran[len(s.ran)-1].at-s.ran[0].at, 5*time.Second+150*time.Millisecond)
	}, testkit.Like(testkit.Machine{CPUs: 2}))
}

func TestAProgramIsToldNothingOfOneJobAndEndsWithItsWorkflow(t *testing.T) {
	explore(t, func(s *scene) {
		s.wait(s.submit(batch("score", 3, time.Second, resident)))
		require.Equal(s, []string{"score"}, s.ran[2].Args)
		require.Equal(s, "3", string(s.ran[2].Stdin))
		require.Contains(s, s.ran[2].Env, "MUSTER_STEP=score")
		require.NotRegexp(s, "MUSTER_INDEX|MUSTER_ATTEMPT", strings.Join(s.ran[2].Env, " "))
		s.Advance(time.Second)
		require.Zero(s, s.ran[0].Worker.Programs())
	})
}

func TestAGroupSharesProgramsAmongOneUsersWorkflowsUntilTheyAreIdleForLong(t *testing.T) {
	explore(t, func(s *scene) {
		for _, submitter := range []string{"ann@lab1", "ann@lab2", "bo@lab1"} {
			s.submitter = submitter
			s.wait(s.submit(batch("score", 2, time.Second, inGroup)))
		}
		require.Equal(s, []int{1, 2}, []int{s.ran[3].Program, s.ran[4].Program})
		require.NotRegexp(s, "MUSTER_WORKFLOW|MUSTER_STEP", strings.Join(s.ran[0].Env, " "))
		s.Advance(messages.ProgramIdleTime - 10*time.Second)
		require.Equal(s, 2, s.ran[0].Worker.Programs())
		s.Advance(11 * time.Second)
		require.Zero(s, s.ran[0].Worker.Programs())
	})
}

func TestCancellingEndsIdleProgramsWhileOtherJobsStillStop(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{IgnoresTerm: true} }
		id := s.submit(batch("score", 2, time.Second, resident), batch("slow", 1, time.Hour, after("score")))
		s.Advance(5 * time.Second)
		s.CrashLeader()
		s.StartLeader()
		s.Advance(5 * time.Second)
		worker := s.ran[0].Worker
		require.Equal(s, 1, worker.Programs())
		s.cancel(id)
		s.Advance(time.Second)
		require.Equal(s, []int{0, 1}, []int{worker.Programs(), worker.Running()})
	})
}

// The checker sees to it that the program has gone before the other job starts.
func TestAnIdleProgramMakesWayForAJobThatWantsItsRoom(t *testing.T) {
	for _, edit := range []func(*messages.Step){onAGPU, needs(&messages.Needs{Memory: proto.Int64(3 << 30)})} {
		explore(t, func(s *scene) {
			s.wait(s.submit(batch("score", 1, time.Second, inGroup, edit)))
			s.wait(s.submit(batch("light", 1, time.Second)))
			require.Equal(s, 1, s.ran[0].Worker.Programs())
			s.wait(s.submit(batch("train", 1, time.Second, edit)))
			require.Zero(s, s.ran[0].Worker.Programs())
			require.Less(s, s.ran[2].at-s.ran[1].at, 2*time.Second)
		}, testkit.Like(testkit.Machine{GPUs: 1, Memory: 4 << 30}))
	}
}

func TestAJobGoesToTheWorkerAndTheGPUOfAnIdleProgram(t *testing.T) {
	explore(t, func(s *scene) {
		for i := range 6 {
			score := batch("score", 1, time.Second, inGroup, onAGPU)
			// Every second time, the first GPU of each worker goes to an ordinary job.
			if i%2 == 0 {
				s.submit(batch("train", 3, 1500*time.Millisecond, onAGPU))
				s.Advance(100 * time.Millisecond)
			}
			s.wait(s.submit(score))
			s.Advance(time.Second)
		}
		require.Equal(s, 1, s.programsStarted())
	}, testkit.Workers(3), testkit.Like(testkit.Machine{CPUs: 2, GPUs: 2}))
}

func TestWorkflowsThatShareAGPUTakeLongTurns(t *testing.T) {
	explore(t, func(s *scene) {
		s.loadsFor(10 * time.Second)
		first, second := s.submit(batch("a", 100, time.Second, resident, onAGPU)), s.submit(batch("b", 100, time.Second, resident, onAGPU))
		s.Advance(20 * time.Second)
		require.Contains(s, s.why(second), "by a resident program that was slow to start")
		s.wait(first)
		s.wait(second)
		require.LessOrEqual(s, s.programsStarted(), 6)
		require.Less(s, s.runsOf("b")[0].at, 70*time.Second)
	}, testkit.Like(testkit.Machine{GPUs: 1}))
}

func TestAProgramThatCannotStartAnywhereStopsItsStep(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{NoProgram: true} }
		id := s.submit(batch("score", 1_000_000, time.Second, resident, retries(2)))
		require.Equal(s, failed, s.wait(id).State)
		require.Less(s, len(s.ran), 20)
		step := s.steps(id)["score"]
		require.Contains(s, step.Reason, "resident program could not start")
		require.Contains(s, step.Failures[0].Cause, "not found")

		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{NoProgram: c.Worker.Name() != "w2"} }
		require.Equal(s, succeeded, s.wait(s.submit(batch("score", 20, time.Second, resident))).State)
	}, testkit.Workers(3))
}

func TestACrashOnTheFirstItemCostsOnlyThatJob(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{Crashes: c.Index == 1} }
		counts := s.wait(s.submit(batch("score", 20, time.Millisecond, resident))).Counts
		require.Equal(s, []int64{1, 19}, []int64{counts.Failed, counts.Succeeded})
		require.Equal(s, 2, s.programsStarted())
	})
}

func TestAChangedVariableGetsANewProgram(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("score", 4, time.Second, resident))
		s.Advance(1500 * time.Millisecond)
		call(s, &messages.SetRequest{Workflow: ref(id), Change: &messages.Change{Env: map[string]string{"MODEL": "large"}}})
		s.wait(id)
		require.Equal(s, 2, s.ran[3].Program)
		require.Contains(s, s.ran[3].Env, "MODEL=large")
	})
}

func TestAnswersAreGatheredAndFannedOutAsLines(t *testing.T) {
	explore(t, func(s *scene) {
		s.loadsFor(0)
		s.wait(s.submit(
			batch("score", 3, time.Millisecond, resident),
			&messages.Step{Name: "sum", Run: []string{"sum"}, Resident: true, Gather: []string{"score"}},
			&messages.Step{Name: "use", Run: []string{"use"}, Each: &messages.Each{From: "score"}},
		))
		require.Equal(s, "1\n2\n3\n", string(s.runsOf("sum")[0].Stdin))
		require.Len(s, s.runsOf("use"), 3)
	})
}

func TestAnUpdateKeepsAResidentJobOnlyForTheSameItem(t *testing.T) {
	over := func(items ...string) []*messages.Step {
		return []*messages.Step{{Run: []string{"score"}, Resident: true, Each: &messages.Each{Sources: []*messages.Source{{Values: items}}}}}
	}
	explore(t, func(s *scene) {
		id := s.submit(over("a", "b")...)
		s.wait(id)
		s.ran = nil
		s.wait(s.submitWorkflow(&messages.Workflow{Updates: id, Steps: over("c", "a")}))
		require.Len(s, s.ran, 1)
		require.Equal(s, "c", string(s.ran[0].Stdin))
	})
}

func TestIdleProgramsDoNotKeepAWorkerFromLeaving(t *testing.T) {
	explore(t, func(s *scene) {
		s.wait(s.submit(batch("score", 2, time.Second, inGroup)))
		s.Advance(6 * time.Second)
		require.Zero(s, s.ran[0].Worker.Programs())
	}, testkit.Like(testkit.Machine{IdleTimeout: 5 * time.Second}))
}

func TestAWorkerKeepsFewIdlePrograms(t *testing.T) {
	explore(t, func(s *scene) {
		for i := range 7 {
			s.wait(s.submit(batch(fmt.Sprint("score", i), 1, time.Second, inGroup)))
		}
		s.Advance(time.Second)
		require.Equal(s, messages.IdleProgramsPerCore, s.ran[0].Worker.Programs())
		require.Contains(s, s.ran[6].Env, "MUSTER_SLOT=1", "the numbers of ended programs are used again")
	})
}

func TestWorkflowsOfOneGroupTakeTurnsWithoutWaitingForCommits(t *testing.T) {
	exploreSeeds(t, 2, func(s *scene) {
		s.loadsFor(0)
		var ids []int64
		for range 5 {
			ids = append(ids, s.submit(batch("score", 400, 50*time.Microsecond, inGroup)))
		}
		for _, id := range ids {
			require.Equal(s, succeeded, s.wait(id).State)
		}
		require.Equal(s, 2, s.programsStarted())
		require.Less(s, s.ran[len(s.ran)-1].at-s.ran[0].at, 250*time.Millisecond)
	}, testkit.Like(testkit.Machine{CPUs: 2}))
}
