package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func gpus(n float64) *messages.Needs { return &messages.Needs{Gpus: &n} }

func (s *scene) order() string {
	var names []string
	for _, r := range s.ran {
		names = append(names, r.Step)
	}
	return strings.Join(names, " ")
}

func TestNoJobWaitsForATick(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(batch("job", 10, time.Second)))
		require.Less(s, s.Elapsed(), 10200*time.Millisecond)
	}, testkit.Settings(&messages.Settings{ProraterInterval: dur(time.Hour)}))
}

func TestTheChosenCandidateIsRunAndRecorded(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 2, time.Minute, func(step *messages.Step) {
			step.Candidates = []*messages.Candidate{
				{Needs: &messages.Needs{Gpus: proto.Float64(1), Where: map[string]string{"gpu": "a100"}}, Run: []string{"cuda"}}, {Needs: cpus(8)},
			}
		}))
		s.succeeds(id)
		chosen := map[string]string{}
		for _, job := range s.jobs(id) {
			run := s.ran[slices.IndexFunc(s.ran, func(r run) bool { return r.Index == job.Index })]
			chosen[job.Attempts[0].Worker] = fmt.Sprint(job.Attempts[0].Candidate, run.Args[0])
		}
		require.Equal(s, map[string]string{"gpu": "0cuda", "cpu": "1job"}, chosen)
	}, testkit.Machines(
		testkit.Machine{Name: "gpu", GPUs: 1, Labels: map[string]string{"gpu": "a100"}},
		testkit.Machine{Name: "other", GPUs: 1, Labels: map[string]string{"gpu": "t4"}}, testkit.Machine{Name: "cpu", CPUs: 8},
	))
}

func TestFractionsOfAGPUArePackedAndNamed(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("quarter", 4, time.Minute, needs(gpus(0.25))))
		s.started(4)
		s.submit(batch("pair", 1, time.Minute, needs(gpus(2))), batch("plain", 1, time.Minute))
		s.Advance(time.Second)
		var visible []string
		for _, r := range s.ran {
			visible = append(visible, strings.TrimPrefix(r.Env[len(r.Env)-1], "CUDA_VISIBLE_DEVICES="))
		}
		require.Equal(s, []string{"0", "0", "0", "0", "1,2", ""}, visible)
	}, testkit.Like(testkit.Machine{CPUs: 8, GPUs: 3}))
}

func TestALoadedWorkerIsSkippedUntilItRecovers(t *testing.T) {
	explore(t, func(s *scene) {
		s.Worker(0).SetLoad(0.8)
		s.Advance(3 * time.Second)
		id := s.submit(batch("job", 1, time.Second))
		s.Advance(time.Minute)
		require.Equal(s, "needs 1 cpu; of 1 worker that could run it: 1 below the minimum quality of 0.3", s.why(id))
		require.True(s, s.worker(s.Worker(0).Name()).BelowMinQuality)
		s.Worker(0).SetLoad(0.6)
		s.succeeds(id)
		require.False(s, s.worker(s.Worker(0).Name()).BelowMinQuality)
	})
}

func TestAMachineThatFailsEverythingDoesNotSwallowTheQueue(t *testing.T) {
	for retry, most := range map[int32]int64{0: 20, 1: 0} {
		explore(t, func(s *scene) {
			s.behave = func(c testkit.Command) testkit.Exit {
				if c.Worker.Name() == "w1" {
					return testkit.Exit{Code: 1, After: time.Millisecond}
				}
				return testkit.Exit{}
			}
			id := s.submit(batch("job", 500, 30*time.Second, retries(retry)))
			s.Advance(2 * time.Second)
			require.Less(s, s.worker("w1").Quality, 0.3)
			require.EqualValues(s, 1, s.worker("w2").Quality)
			require.LessOrEqual(s, s.wait(id).Counts.Failed, most)
		}, testkit.Workers(3), testkit.Like(testkit.Machine{CPUs: 4}))
	}
}

func TestFailuresThatAllWorkersShareLowerNoQuality(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = failing("job")
		s.wait(s.submit(batch("job", 200, time.Second)))
		require.Less(s, s.Elapsed(), 26*time.Second)
		require.EqualValues(s, 1, s.worker("w1").Quality*s.worker("w2").Quality)
	}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 4}))
}

func TestTheAssignmentWaitGivesAWorkerOneJobAtATime(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(batch("job", 10, time.Hour)))
		last := map[*testkit.Worker]time.Duration{}
		for _, r := range s.ran {
			if before, again := last[r.Worker]; again {
				require.InDelta(s, 12, (r.at - before).Seconds(), 0.01)
			}
			last[r.Worker] = r.at
		}
		require.InDelta(s, 48, s.ran[9].at.Seconds(), 0.1)
	}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 64}),
		testkit.Settings(&messages.Settings{AssignmentWait: dur(12 * time.Second), Share: messages.Share_SHARE_FIFO}))
}

func TestWorkersAreTakenInShuffledGroupsOfQuality(t *testing.T) {
	for workers, sizes := range map[int][]int{4: {2, 2}, 7: {3, 3, 1}, 16: {4, 4, 4, 4}, 100: {20, 20, 20, 20, 20}} {
		// reach[i] is the furthest that the i-th job went down the ranking: a group ends where nothing has gone past.
		reach := make([]int, workers)
		exploreAllSeeds(t, 12, func(s *scene) {
			rank := map[string]int{}
			for i, w := range s.Workers() {
				w.SetLoad(float64(i) / 100)
				rank[w.Name()] = i
			}
			s.Advance(3 * time.Second)
			id := s.submit(batch("job", int64(workers), time.Second))
			s.succeeds(id)
			for i, job := range s.jobs(id) {
				reach[i] = max(reach[i], rank[job.Attempts[0].Worker])
			}
		}, testkit.Workers(workers), testkit.Settings(&messages.Settings{
			AssignmentWait: dur(12 * time.Second), Share: messages.Share_SHARE_FIFO, MinQuality: proto.Float64(0),
		}))
		var groups []int
		for i, start := 0, 0; i < workers; i++ {
			if slices.Max(reach[:i+1]) == i {
				groups, start = append(groups, i+1-start), i+1
			}
		}
		require.Equal(t, sizes, groups)
	}
}

func TestEachWorkerGetsOneJobBeforeAnyGetsTwo(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("job", 6, time.Minute))
		s.started(6)
		for _, w := range s.Workers() {
			require.Equal(s, 2, w.Running())
		}
	}, testkit.Workers(3), testkit.Like(testkit.Machine{CPUs: 16}))
}

func priority(n int32) func(*messages.Step) { return func(s *messages.Step) { s.Priority = n } }

func TestPriorityThenTheLongestPathGoFirst(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(
			batch("short", 1, time.Minute), batch("head", 1, time.Second), batch("tail", 1, time.Hour, after("head")),
			batch("urgent", 1, time.Second, priority(1)),
		))
		require.Equal(s, "urgent head tail short", s.order())

		s.ran = nil
		unestimated := func(s *messages.Step) { s.Estimate = nil }
		s.succeeds(s.submit(batch("alone", 1, 0, unestimated), batch("head", 1, 0, unestimated), batch("tail", 1, 0, unestimated, after("head"))))
		require.Equal(s, "head alone tail", s.order())
	})
}

func TestSharingBetweenWorkflows(t *testing.T) {
	for share, want := range map[messages.Share]string{messages.Share_SHARE_FAIR: "a b a b a", messages.Share_SHARE_FIFO: "a a a b b"} {
		explore(t, func(s *scene) {
			first := s.submit(batch("a", 3, time.Minute))
			s.succeeds(s.submit(batch("b", 2, time.Minute, priority(100))))
			s.succeeds(first)
			require.Equal(s, want, s.order())
		}, testkit.Settings(&messages.Settings{Share: share}))
	}
}

func TestTenJobsBehindAMillionStartAsSlotsFree(t *testing.T) {
	for _, takes := range []time.Duration{time.Minute, 2 * time.Millisecond} {
		explore(t, func(s *scene) {
			million := s.submit(batch("million", 1_000_000, takes))
			s.started(200)
			submitted := s.Elapsed()
			ten := s.submit(batch("ten", 10, time.Minute))
			s.Await("ten to start", func() bool { return len(s.runsOf("ten")) == 10 })
			require.Less(s, s.Elapsed()-submitted, takes+50*time.Millisecond)
			s.cancel(million)
			s.succeeds(ten)
		}, testkit.Workers(5), testkit.Like(testkit.Machine{CPUs: 4}))
	}
}

func TestAWholeMachineJobStartsUnderAnEndlessStreamOfSmallOnes(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit {
			return testkit.Exit{After: time.Duration(1+s.Rand().IntN(10_000)) * time.Millisecond}
		}
		stream := s.submit(batch("small", 1_000_000, 5*time.Second))
		s.Advance(time.Minute)
		s.submit(batch("large", 1, time.Second, needs(cpus(8))))
		s.Advance(20 * time.Second)
		require.Len(s, s.runsOf("large"), 1)
		s.cancel(stream)
	}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 8}))
}

func TestWorkThatDoesNotDelayAHeldJobStillRuns(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("long", 1, time.Hour))
		large := s.submit(batch("large", 1, time.Minute, needs(cpus(4))))
		small := s.submit(batch("small", 1000, time.Minute))
		s.Advance(30 * time.Minute)
		require.Equal(s, 4, s.Worker(0).Running())
		require.Contains(s, s.why(large), "being held for it")
		s.succeeds(large)
		require.InDelta(s, 3600, s.runsOf("large")[0].at.Seconds(), 0.1)
		s.cancel(small)
	}, testkit.Like(testkit.Machine{CPUs: 4}))
}

func TestWaitingGPUJobsLeaveNoCoreIdle(t *testing.T) {
	explore(t, func(s *scene) {
		training := s.submit(batch("gpu", 100, 10*time.Minute+time.Second/2, needs(gpus(1)), priority(9)))
		small := s.submit(batch("cpu", 100_000, 7*time.Second))
		s.Advance(time.Second / 4)
		for range 60 {
			s.Advance(31 * time.Second)
			require.EqualValues(s, 8000, s.worker("w1").Used.MilliCpus)
		}
		require.Len(s, s.runsOf("gpu"), 4)
		s.cancel(training)
		s.cancel(small)
	}, testkit.Like(testkit.Machine{CPUs: 8, GPUs: 1}), testkit.Latency(0, 0))
}

func TestAJobThatFitsNowhereBlocksNobodyAndSaysWhy(t *testing.T) {
	explore(t, func(s *scene) {
		response := call(s, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{
			batch("huge", 1, 0, needs(cpus(64)), priority(9)), batch("fine", 5, time.Second), {Function: "missing"},
			batch("labelled", 1, 0, needs(&messages.Needs{Where: map[string]string{"os": "plan9"}})), batch("last", 1, 0, after("huge", "fine")),
		}}})
		s.Advance(time.Minute)
		require.Len(s, s.runsOf("fine"), 5)
		var waits []string
		for _, wait := range call(s, &messages.WhyRequest{Workflow: ref(response.Id)}).Waits {
			waits = append(waits, fmt.Sprintf("step %q %s", wait.Step, wait.Reason))
		}
		require.Equal(s, []string{
			`step "huge" needs 64 cpus; the largest of 3 workers has 16`,
			`step "missing" needs the function "missing", which no worker has (3 workers known)`,
			`step "labelled" needs os=plan9, which no worker has (3 workers known)`,
			`step "last" waits for step "huge"`,
		}, waits)
		require.Equal(s, waits[:3], response.Warnings)
	}, testkit.Workers(2), testkit.Machines(testkit.Machine{CPUs: 16}))
}

func TestARetryPrefersAnotherWorker(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{Code: 2 - c.Attempt} }
		s.succeeds(s.submit(batch("job", 1, time.Second, retries(1))))
		require.NotEqual(s, s.ran[0].Worker.Name(), s.ran[1].Worker.Name())
	}, testkit.Workers(2))
}

func TestMaxParallelHolds(t *testing.T) {
	for _, takes := range []time.Duration{time.Second, time.Millisecond} {
		explore(t, func(s *scene) {
			most := 0
			s.behave = func(c testkit.Command) testkit.Exit {
				most = max(most, s.Worker(0).Running()+s.Worker(1).Running())
				return testkit.Exit{Code: int(c.Index%7/6) * (2 - c.Attempt)}
			}
			s.succeeds(s.submit(batch("job", 100, takes, retries(1), func(s *messages.Step) { s.MaxParallel = 3 })))
			require.Equal(s, 3, most)
		}, testkit.Workers(2), testkit.Like(testkit.Machine{CPUs: 8}))
	}
}

func TestTheDefaultNeedFitsAWorkerOfHalfACore(t *testing.T) {
	explore(t, func(s *scene) {
		warnings := func(step *messages.Step) []string {
			return call(s, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}).Warnings
		}
		s.succeeds(s.submit(batch("quick", 50, time.Millisecond)))
		require.Equal(s, []string{`step "whole" needs 1 cpu; the largest of 2 workers has 0.5`}, warnings(batch("whole", 1, time.Second, needs(cpus(1)))))
		require.Contains(s, warnings(batch("big", 1, time.Second, needs(&messages.Needs{Memory: new(int64(1 << 40))})))[0], "needs 1.0 TiB of memory")
		require.Empty(s, warnings(batch("slow", 3, 2*time.Second)))
		s.Advance(time.Second)
		require.Len(s, s.runsOf("slow"), 2, "each takes a whole worker")

		// Smaller jobs do not keep it out for ever, and neither do they a gang.
		tenths := s.submit(batch("tenth", 10_000, time.Second, needs(cpus(0.1))))
		s.Advance(6 * time.Second)
		s.succeeds(s.submit(batch("late", 1, time.Second)))
		s.succeeds(s.submit(batch("gang", 1, time.Second, func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} })))
		require.Less(s, s.Elapsed(), time.Minute)
		require.Empty(s, s.runsOf("whole"))
		s.cancel(tenths)
	}, testkit.Machines(testkit.Machine{Name: "half", CPUs: 0.5}, testkit.Machine{Name: "quarter", CPUs: 0.25}))
}
