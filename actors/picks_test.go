package actors_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// some selects the ranges whose bounds are given in pairs, or else the whole step.
func some(step string, bounds ...int64) *messages.JobSelection {
	jobs := &messages.JobSelection{Step: step}
	for ; len(bounds) > 0; bounds = bounds[2:] {
		jobs.Indexes = append(jobs.Indexes, &messages.IndexRange{First: bounds[0], Last: bounds[1]})
	}
	return jobs
}

func (s *scene) cancelJobs(id int64, jobs *messages.JobSelection) int64 {
	return call(s, &messages.CancelJobsRequest{Workflow: ref(id), Jobs: jobs, Reason: "not these"}).Cancelled
}

func (s *scene) retryJobs(id int64, jobs *messages.JobSelection) int64 {
	return call(s, &messages.RetryJobsRequest{Workflow: ref(id), Jobs: jobs}).Revived
}

// marks gives a letter for the state of each job, by step. A success is a dot.
func (s *scene) marks(id int64) map[string]string {
	marks := map[string]string{}
	for _, job := range s.jobs(id) {
		marks[job.Step] += string(" wr.fcs"[job.State])
	}
	return marks
}

func following(step string) func(*messages.Step) {
	return func(s *messages.Step) { s.Each = &messages.Each{Follow: []string{step}} }
}

func TestCancelledJobsTakeOnlyWhatNeedsThemWithThem(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("a", 5, time.Minute), batch("follows", 1, time.Second, following("a")), batch("after", 1, time.Second, after("a")),
			batch("any", 1, time.Second, func(step *messages.Step) { step.GatherAny = []string{"follows"} }))
		s.started(2)
		require.EqualValues(s, 2, s.cancelJobs(id, some("a", 2, 2, 4, 4)))
		s.CrashLeader()
		s.StartLeader()

		status := s.wait(id)
		require.Equal(s, cancelled, status.State)
		require.Equal(s, `2 of the 5 jobs of step "a" were cancelled (not these)`, status.Reason)
		require.Equal(s, map[string]string{"a": ".c.c.", "follows": ".s.s.", "after": "s", "any": "."}, s.marks(id))
		require.Zero(s, s.cancelJobs(id, some("a", 2, 2)), "a repeat changes nothing")

		require.EqualValues(s, 1, s.retryJobs(id, some("a", 3, 4)))
		require.Equal(s, cancelled, s.wait(id).State)
		require.Equal(s, map[string]string{"a": ".c...", "follows": ".s...", "after": "s", "any": "."}, s.marks(id))
		require.Len(s, s.runsOf("any"), 2, "it gathers one more survivor")

		s.retryJobs(id, some("a", 2, 2))
		s.succeeds(id)
	}, twoCores)
}

func TestRetryingOneJobLeavesTheOtherFailuresInTheirGroups(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			return testkit.Exit{Code: 1, Stderr: fmt.Sprintf("%s %d", []string{"no disk for", "cannot parse"}[c.Index%2], c.Index)}
		}
		id := s.submit(batch("a", 6, time.Second))
		s.wait(id)
		s.behave = nil
		require.EqualValues(s, 3, s.retryJobs(id, some("", 1, 3)))

		require.Equal(s, failed, s.wait(id).State)
		require.Equal(s, "...fff", s.marks(id)["a"])
		groups := s.steps(id)["a"].Failures
		require.Len(s, groups, 2)
		require.Equal(s, "exit status 1: no disk for {}", groups[0].Cause)
		require.Equal(s, []int64{4, 6}, groups[0].Examples)
		require.Equal(s, "exit status 1: cannot parse 5", groups[1].Cause)
	}, twoCores)
}

func TestAWorkflowDoesNotSucceedWhileJobsThatMaxFailsSkippedAreLeft(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: 1} }
		id := s.submit(batch("a", 3, time.Second, func(step *messages.Step) { step.MaxFails, step.MaxParallel = 1, 1 }))
		s.wait(id)
		s.behave = nil
		s.retryJobs(id, some("a", 1, 2))
		require.Equal(s, failed, s.wait(id).State)
		require.Equal(s, "..s", s.marks(id)["a"])
	})
}

func TestAJobThatTimedOutIsRetriedWithMoreTime(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("a", 2, time.Minute, func(step *messages.Step) { step.Timeout = dur(time.Second) }))
		s.wait(id)
		call(s, &messages.RetryJobsRequest{Workflow: ref(id), Jobs: some("a", 2, 2), Change: &messages.Change{Timeout: dur(time.Hour)}})
		s.wait(id)
		require.Equal(s, "f.", s.marks(id)["a"])
	})
}

func TestPickedJobsStopWaitingOutTheirDelays(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: 1} }
		id := s.submit(batch("a", 3, time.Second, retries(1), func(step *messages.Step) { step.RetryDelay = &messages.RetryDelay{First: dur(time.Hour)} }))
		s.Advance(time.Minute)
		s.behave = nil
		require.EqualValues(s, 1, s.cancelJobs(id, some("a", 1, 1)))
		require.EqualValues(s, 1, s.retryJobs(id, some("a", 2, 2)))
		s.Advance(time.Minute)
		require.Equal(s, "c.w", s.marks(id)["a"])
	})
}

func TestAStepCanBeCancelledBeforeItHasItsItemsOrItsTime(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Stdout: "x\ny\n"} }
		id := s.submit(batch("list", 1, time.Minute), batch("late", 1, time.Second, func(step *messages.Step) { step.Each = &messages.Each{From: "list"} }))
		s.cancelJobs(id, some("late"))
		require.Equal(s, cancelled, s.wait(id).State)
		require.Equal(s, map[string]string{"list": ".", "late": "cc"}, s.marks(id))

		dormant := s.submitWorkflow(&messages.Workflow{StartIn: dur(24 * time.Hour), Steps: []*messages.Step{batch("a", 3, time.Second)}})
		require.EqualValues(s, 1, s.cancelJobs(dormant, some("a", 1, 1)))
		require.Equal(s, "cww", s.marks(dormant)["a"])
		s.cancelJobs(dormant, some("a"))
		require.NotNil(s, s.status(dormant).EndedAt, "nothing is left to wait for")
	})
}

func TestAGangIsCancelledAndRetriedOnlyAsAWhole(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{IgnoresTerm: true} }
		id := s.submit(batch("gang", 1, time.Minute, func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} }), batch("other", 1, ages))
		s.started(3)
		_, err := messages.Call(s.Context(), s.Pool, &messages.CancelJobsRequest{Workflow: ref(id), Jobs: some("gang", 1, 1)})
		require.ErrorContains(s, err, "run together or not at all")
		require.EqualValues(s, 2, s.cancelJobs(id, some("gang")))
		require.EqualValues(s, 2, s.retryJobs(id, some("gang")), "the retry waits until the members have stopped")
		s.succeeds(id)
	}, testkit.Machines(testkit.Machine{CPUs: 4}))
}

func TestSelectionsThatMakeNoSenseAreRefused(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: 1} }
		id := s.submit(batch("a", 3, time.Second), batch("b", 2, time.Second, after("a")), batch("c", 1, time.Second, following("a")),
			batch("late", 1, time.Second, func(step *messages.Step) { step.Each = &messages.Each{From: "a"} }))
		for range 2 {
			for refusal, jobs := range map[string]*messages.JobSelection{
				"name the step": some("", 1, 1), `no step "z"`: some("z"), "start at 1": some("a", 0, 1), "ends before": some("a", 3, 2),
				"has only 3": some("a", 2, 4), "no items yet": some("late", 1, 1),
			} {
				_, err := messages.Call(s.Context(), s.Pool, &messages.CancelJobsRequest{Workflow: ref(id), Jobs: jobs})
				require.ErrorContains(s, err, refusal)
				_, err = messages.Call(s.Context(), s.Pool, &messages.RetryJobsRequest{Workflow: ref(id), Jobs: jobs})
				require.ErrorContains(s, err, refusal)
			}
			s.wait(id)
		}
		for _, jobs := range []*messages.JobSelection{some("b", 1, 1), some("c", 1, 1), some("late")} {
			_, err := messages.Call(s.Context(), s.Pool, &messages.RetryJobsRequest{Workflow: ref(id), Jobs: jobs})
			require.ErrorContains(s, err, "retry what they wait for")
		}
	})
}

func TestMillionsOfJobsArePickedAsRanges(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		id := s.submit(batch("a", messages.MaxJobs, time.Hour))
		s.started(2)
		require.EqualValues(s, 5_000_000, s.cancelJobs(id, some("a", 1_000_001, 6_000_000)))
		first := call(s, &messages.ListJobsRequest{Workflow: ref(id), States: []messages.State{cancelled}, PageSize: 1}).Jobs[0]
		require.EqualValues(s, 1_000_001, first.Index)
		s.cancel(id)
		s.wait(id)
		require.EqualValues(s, 5_000_000, s.retryJobs(id, some("a", 5_000_001, 10_000_000)))
		require.Greater(s, s.started(3).Index, int64(5_000_000))
		s.cancel(id)
	}, twoCores)
}

func TestAStepIsCutIntoALimitedNumberOfRanges(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		id := s.submit(batch("a", 1_000_000, time.Hour))
		jobs := some("a")
		for i := range int64(messages.MaxIndexRanges) {
			jobs.Indexes = append(jobs.Indexes, &messages.IndexRange{First: 10 + 2*i, Last: 10 + 2*i})
		}
		s.cancelJobs(id, jobs)
		_, err := messages.Call(s.Context(), s.Pool, &messages.CancelJobsRequest{Workflow: ref(id), Jobs: some("a", 999_999, 999_999)})
		require.ErrorContains(s, err, "over the limit of 100000")
		s.cancelJobs(id, some("a"))
	}, twoCores)
}

func TestARetryReachesAFollowerThatAlsoWaitsForTheWholeStep(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		id := s.submit(batch("a", 2, time.Minute), batch("b", 1, time.Second, following("a"), func(step *messages.Step) { step.AfterAny = []string{"a"} }))
		s.cancelJobs(id, some("a", 2, 2))
		s.wait(id)
		s.retryJobs(id, some("a", 2, 2))
		s.succeeds(id)
		require.Equal(s, "..", s.marks(id)["b"])
	})
}

// Neither a gang nor a step that can be redone has any other use for runs. The checker looks for the mark at each commit.
func TestPassingOverACancelledJobMarksTheStoreAsUsingRuns(t *testing.T) {
	explore(t, func(s *scene) {
		first, second := batch("first", 1, time.Minute), batch("second", 3, time.Second)
		first.Gang, second.GatherAny = &messages.Gang{Size: 1}, []string{"first"}
		id := s.submit(first, second)
		s.cancelJobs(id, some("second", 2, 2))
		s.wait(id)
		require.Equal(s, ".c.", s.marks(id)["second"])
	})
}
