package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func plainEnv(name, value string) func(*messages.Step) {
	return func(step *messages.Step) { step.Env = map[string]string{name: value} }
}

func torchrun(step *messages.Step) { step.Gang.Torchrun = true }

// variablesOf gives a line for each command, with the values of these variables.
func variablesOf(runs []run, names ...string) (lines []string) {
	for _, r := range runs {
		var values []string
		for _, name := range names {
			values = append(values, r.env(name))
		}
		lines = append(lines, strings.Join(values, " "))
	}
	return lines
}

func TestAChosenGPUIsHonouredUnlessTheJobReservesOne(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(batch("chosen", 1, time.Second, plainEnv("CUDA_VISIBLE_DEVICES", "1"))))
		s.succeeds(s.submit(batch("both", 1, time.Second, plainEnv("CUDA_VISIBLE_DEVICES", "1"), needs(gpus(1)))))
		require.Equal(s, []string{"1 PCI_BUS_ID", "0 PCI_BUS_ID"}, variablesOf(s.ran, "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"))
	}, testkit.Like(testkit.Machine{GPUs: 2}))
}

func TestAStepKeepsItsOwnNodeRankAndSlotButNotItsRank(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(gang("job", 1, time.Second, func(step *messages.Step) {
			step.Env = map[string]string{"NODE_RANK": "7", "MUSTER_SLOT": "8", "MUSTER_CPUS": "9", "RANK": "5"}
			step.ExpandedEnv = map[string]string{"WORLD_SIZE": "6"}
		})))
		require.Equal(s, []string{"7 8 9 0 0 1"}, variablesOf(s.ran, "NODE_RANK", "MUSTER_SLOT", "MUSTER_CPUS", "GROUP_RANK", "RANK", "WORLD_SIZE"))
	})
}

func TestEveryGangKnowsItsNodeRanks(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(gang("job", 4, time.Minute, needs(gpus(1))))
		require.Equal(s, []string{"0 0 0 0", "0 0 1 1", "1 1 0 0", "1 1 1 1"},
			variablesOf(s.generation(1, 4), "GROUP_RANK", "NODE_RANK", "LOCAL_RANK", "CUDA_VISIBLE_DEVICES"))
	}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 2, GPUs: 2}))
}

func TestTorchrunMembersSeeTheGangsGPUsOnTheirWorkerInEveryGeneration(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(gang("job", 4, ages, needs(gpus(1)), torchrun))
		for generation := 1; generation <= 2; generation++ {
			members := s.generation(generation, 4)
			require.Equal(s, []string{"0 0 0 0,1", "1 0 1 0,1", "2 1 0 0,1", "3 1 1 0,1"},
				variablesOf(members, "ROLE_RANK", "GROUP_RANK", "LOCAL_RANK", "CUDA_VISIBLE_DEVICES"))
			require.Equal(s, []string{fmt.Sprint(generation-1, " 10 muster-1-1 False 2 4 default 1 1")}, slices.Compact(variablesOf(members,
				"TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_USE_AGENT_STORE",
				"GROUP_WORLD_SIZE", "ROLE_WORLD_SIZE", "ROLE_NAME", "OMP_NUM_THREADS", "TORCH_NCCL_ASYNC_ERROR_HANDLING")))
			members[0].Worker.Crash()
		}
	}, testkit.Workers(3), testkit.Like(testkit.Machine{CPUs: 2, GPUs: 3}))
}

func TestTorchrunLeavesAWorkerItsOwnThreadCount(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(gang("job", 2, time.Minute, torchrun))
		require.NotContains(s, strings.Join(s.generation(1, 2)[0].Env, " "), "OMP_NUM_THREADS")
	}, testkit.Like(testkit.Machine{CPUs: 2, Env: map[string]string{"OMP_NUM_THREADS": "8"}}))
}

func TestAJobGetsAtMostOneMIGInstance(t *testing.T) {
	explore(t, func(s *scene) {
		tooMany := s.submit(batch("three", 1, time.Second, needs(gpus(3))))
		require.Equal(s, "needs 3 gpus; a job can use at most one MIG instance, so no worker can give it more than 2", s.why(tooMany))
		s.submit(batch("pair", 1, time.Minute, needs(gpus(2))))
		s.started(1)
		s.submit(batch("single", 2, time.Minute, needs(gpus(1))))
		s.started(3)
		require.ElementsMatch(s, []string{"2,3", "MIG-0", "MIG-1"}, variablesOf(s.ran, "CUDA_VISIBLE_DEVICES"))
	}, testkit.Like(testkit.Machine{CPUs: 8, GPUs: 4, MIGInstances: 2}))
}

func TestAGangIsNotStarvedOfMIGInstances(t *testing.T) {
	explore(t, func(s *scene) {
		stream := s.submit(batch("stream", 10_000, time.Second, needs(gpus(1))))
		s.started(3)
		s.succeeds(s.submit(gang("job", 3, time.Second, needs(gpus(1)), torchrun)))
		require.Less(s, s.Elapsed(), time.Minute)
		s.cancel(stream)
	}, testkit.Like(testkit.Machine{CPUs: 8, GPUs: 3, MIGInstances: 3}))
}

func TestSlotNumbersAreReusedAndNeverShared(t *testing.T) {
	explore(t, func(s *scene) {
		busyUntil := map[string]time.Duration{}
		s.behave = func(c testkit.Command) testkit.Exit {
			slot, takes := run{Command: c}.env("MUSTER_SLOT"), time.Duration(1+c.Index%7)*time.Millisecond
			require.Contains(s, []string{"1", "2", "3"}, slot)
			require.GreaterOrEqual(s, s.Elapsed(), busyUntil[slot])
			busyUntil[slot] = s.Elapsed() + takes
			return testkit.Exit{After: takes}
		}
		s.succeeds(s.submit(batch("a", 40, time.Millisecond), batch("b", 40, time.Millisecond)))
		require.Len(s, busyUntil, 3)
	}, testkit.Like(testkit.Machine{CPUs: 3}))
}

func TestAJobIsToldItsCoresAsAWholeNumber(t *testing.T) {
	explore(t, func(s *scene) {
		for _, cores := range []float64{0, 0.5, 2.5, 4} {
			s.succeeds(s.submit(batch("job", 1, time.Second, needs(cpus(cores)))))
		}
		require.Equal(s, []string{"1", "1", "2", "4"}, variablesOf(s.ran, "MUSTER_CPUS"))
	}, testkit.Like(testkit.Machine{CPUs: 4}))
}

func TestVariablesAreExpandedOnAWorkerThatHasThem(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(batch("job", 4, time.Second, plainEnv("NAME", "$plain"), func(step *messages.Step) {
			step.Cwd = "/data"
			step.ExpandedEnv = map[string]string{"A": "$TOOLS/bin", "TOOLS": "$HOME/tools", "NAME": "$NAME-$MUSTER_CPUS-$PWD"}
		})))
		require.Equal(s, slices.Repeat([]string{"/home/b/tools/bin $plain-1-/data"}, 4), variablesOf(s.ran, "A", "NAME"))
	}, testkit.Machines(testkit.Machine{Name: "a"}, testkit.Machine{Name: "b", Env: map[string]string{"HOME": "/home/b"}}))
}

func TestAVariableThatNoWorkerHasFailsTheJobUnstarted(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, time.Second, func(step *messages.Step) { step.ExpandedEnv = map[string]string{"OUT": "$SCRATCH/out"} }))
		s.Advance(time.Minute)
		job := s.jobs(id)[0]
		require.Equal(s, messages.State_STATE_FAILED, job.State)
		require.Contains(s, job.Attempts[len(job.Attempts)-1].Error, "cannot set OUT: $SCRATCH is not set")
		require.Empty(s, s.ran)
	}, testkit.Workers(2))
}
