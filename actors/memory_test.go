package actors_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

const gib = 1 << 30

// ladder gives a step these sizes, in GiB. A single size is enforced.
func ladder(sizes ...int64) func(*messages.Step) {
	n := &messages.Needs{Memory: new(sizes[0] * gib)}
	for _, size := range sizes[1:] {
		n.MemoryLadder = append(n.MemoryLadder, size*gib)
	}
	if len(sizes) == 1 {
		n.EnforceMemory = new(true)
	}
	return needs(n)
}

// jobsUse has the jobs with these indexes use so many GiB, and the others none.
func (s *scene) jobsUse(sizes map[int64]int64) {
	s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{Memory: sizes[c.Index] * gib} }
}

// memoryLimits gives the limit of each attempt of each job, in GiB.
func (s *scene) memoryLimits(id int64) (all [][]int64) {
	for _, job := range s.jobs(id) {
		var sizes []int64
		for _, attempt := range job.Attempts {
			sizes = append(sizes, attempt.MemoryLimit/gib)
		}
		all = append(all, sizes)
	}
	return all
}

var eightGiB = testkit.Machines(testkit.Machine{CPUs: 4, Memory: 8 * gib})

// addRandomLadders limits the memory of some steps. Every machine has the largest size.
func addRandomLadders(r *rand.Rand, w *messages.Workflow) {
	for _, step := range w.Steps {
		if r.IntN(2) == 0 {
			continue
		}
		step.Needs.Memory = new(int64(32 << 20))
		if step.Gang != nil || r.IntN(4) == 0 {
			step.Needs.EnforceMemory = new(true)
		} else {
			step.Needs.MemoryLadder = []int64{128 << 20, gib}[:1+r.IntN(2)]
		}
	}
}

func randomMemoryUse(r *rand.Rand) int64 {
	return []int64{0, 0, 0, 0, 0, 0, 64 << 20, 64 << 20, 512 << 20, 2 * gib}[r.IntN(10)]
}

func TestAJobClimbsItsLadderAtNoChargeAndAloneAndFailsAfterTheLastRung(t *testing.T) {
	explore(t, func(s *scene) {
		s.jobsUse(map[int64]int64{2: 3, 3: 9})
		step := batch("a", 4, time.Second, ladder(1, 2, 4))
		step.RetryDelay = &messages.RetryDelay{First: dur(time.Hour)}
		id := s.submit(step)
		require.Equal(s, failed, s.wait(id).State)
		require.Less(s, s.Elapsed(), time.Minute)
		require.Equal(s, [][]int64{{1}, {1, 2, 4}, {1, 2, 4}, {1}}, s.memoryLimits(id))
		require.Equal(s, []string{"out_of_memory", "out_of_memory", "succeeded"}, s.outcomes(id)[1])
		const want = "out of memory with 4GiB, the last of 1GiB,2GiB,4GiB; give it more, as with --memory 8GiB"
		require.Equal(s, want, s.jobs(id)[2].Error)
		require.Equal(s, want, s.steps(id)["a"].Failures[0].Cause)

		// A new size takes the ladder away.
		call(s, &messages.RetryRequest{Workflow: ref(id), Needs: &messages.Needs{Memory: new(int64(8 * gib))}})
		s.succeeds(id)
		require.Equal(s, []int64{1, 2, 4, 0}, s.memoryLimits(id)[2])
	}, eightGiB)
}

func TestAJobThatPassesTheLastRungIsNotRetried(t *testing.T) {
	explore(t, func(s *scene) {
		s.jobsUse(map[int64]int64{1: 3})
		id := s.submit(batch("a", 1, time.Second, ladder(1, 2), retries(3)))
		require.Equal(s, failed, s.wait(id).State)
		require.Equal(s, [][]int64{{1, 2}}, s.memoryLimits(id))
	}, eightGiB)
}

func TestAJobThatPassesALimitWhichHasBeenLiftedRunsAgain(t *testing.T) {
	explore(t, func(s *scene) {
		s.jobsUse(map[int64]int64{1: 3})
		id := s.submit(batch("a", 1, time.Minute, ladder(1)))
		s.started(1)
		s.set(id, "", &messages.Change{Needs: &messages.Needs{EnforceMemory: new(false)}})
		s.succeeds(id)
		require.Equal(s, [][]int64{{1, 0}}, s.memoryLimits(id))
	}, eightGiB)
}

func TestARungThatNoWorkerHasIsToldOfAndHoldsUpNoOtherJobUnderAnyLeader(t *testing.T) {
	explore(t, func(s *scene) {
		s.jobsUse(map[int64]int64{1: 3, 3: 3})
		step := batch("a", 6, time.Second, ladder(1, 16))
		step.MaxParallel = 1
		s.succeeds(s.submit(batch("joined", 1, time.Second)))
		response := call(s, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
		require.Equal(s, []string{`step "a" cannot climb all of its ladder of memory: a higher rung needs 16 GiB of memory; the only worker has 8.0 GiB`}, response.Warnings)
		id := response.Id
		s.Advance(time.Minute)
		s.CrashLeader()
		s.StartLeader()
		s.Advance(time.Minute)
		require.EqualValues(s, 4, s.status(id).Counts.Succeeded)
		wait := call(s, &messages.WhyRequest{Workflow: ref(id)}).Waits[0]
		require.True(s, wait.Impossible)
		require.Equal(s, "has 2 jobs that ran out of memory, and the next attempt needs 16 GiB of memory; the only worker has 8.0 GiB", wait.Reason)

		s.AddWorker(testkit.Machine{Memory: 16 * gib})
		s.succeeds(id)
		require.Equal(s, [][]int64{{1, 16}, {1}, {1, 16}, {1}, {1}, {1}}, s.memoryLimits(id))
	}, eightGiB)
}

func TestAJobSkipsTheSizesOfANewLadderThatItHasOutgrown(t *testing.T) {
	explore(t, func(s *scene) {
		s.jobsUse(map[int64]int64{1: 5})
		id := s.submit(batch("a", 1, time.Second, ladder(2, 16)))
		s.Advance(time.Minute)
		sizes := &messages.Needs{Memory: new(int64(gib)), MemoryLadder: []int64{2 * gib, 4 * gib, 8 * gib}}
		call(s, &messages.SetRequest{Workflow: ref(id), Change: &messages.Change{Needs: sizes}})
		s.succeeds(id)
		require.Equal(s, [][]int64{{2, 4, 8}}, s.memoryLimits(id))
	}, eightGiB)
}

func TestARetryCanBringTheFirstLadder(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: 137} }
		id := s.submit(batch("a", 1, time.Second))
		s.wait(id)
		s.jobsUse(map[int64]int64{1: 2})
		call(s, &messages.RetryRequest{Workflow: ref(id), Needs: &messages.Needs{Memory: new(int64(gib)), MemoryLadder: []int64{2 * gib}}})
		s.succeeds(id)
		require.Equal(s, [][]int64{{0, 1, 2}}, s.memoryLimits(id))
	}, eightGiB)
}

func TestAWorkerIsHeldForAJobThatHasClimbed(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			exit := testkit.Exit{After: time.Second + time.Duration(c.Index%7)*100*time.Millisecond}
			if c.Index == 1 {
				exit.Memory = 3 * gib
			}
			return exit
		}
		id := s.submit(batch("a", 200, time.Second, ladder(2, 8)))
		s.succeeds(id)
		jobs := s.jobs(id)
		require.Less(s, jobs[0].Attempts[1].EndedUnixNano, jobs[150].Attempts[0].StartedUnixNano)
	}, eightGiB)
}

func TestEachCandidateClimbsItsOwnLadder(t *testing.T) {
	explore(t, func(s *scene) {
		s.jobsUse(map[int64]int64{1: 3})
		step := batch("a", 1, time.Second, ladder(1, 16))
		step.Candidates = []*messages.Candidate{{}, {Needs: &messages.Needs{Memory: new(int64(gib)), MemoryLadder: []int64{4 * gib}}}}
		id := s.submit(step)
		s.succeeds(id)
		require.Equal(s, [][]int64{{1, 4}}, s.memoryLimits(id))
	}, eightGiB)
}

func TestAGangFailsWithAMemberThatRunsOutOfMemory(t *testing.T) {
	explore(t, func(s *scene) {
		s.jobsUse(map[int64]int64{2: 3})
		step := batch("a", 1, time.Second, ladder(1))
		step.Gang = &messages.Gang{Size: 2}
		status := s.wait(s.submit(step))
		require.Equal(s, failed, status.State)
		require.Contains(s, status.Reason, "out of memory")
	}, eightGiB)
}
