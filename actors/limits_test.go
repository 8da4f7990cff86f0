package actors_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// The testkit checks in every scenario that no limit or rate is exceeded. So these are mostly about jobs not waiting longer
// than they must.

func limit(key string, n int32) func(*messages.Step) {
	return func(s *messages.Step) { s.Limits = append(s.Limits, &messages.Limit{Key: key, Count: n}) }
}

func rate(key string, n int32, per time.Duration) func(*messages.Step) {
	return func(s *messages.Step) { s.Rates = append(s.Rates, &messages.Rate{Key: key, Count: n, Per: dur(per)}) }
}

func cores(n float64) testkit.Option { return testkit.Machines(testkit.Machine{Name: "w", CPUs: n}) }

// addRandomLimits gives some steps of a workflow keys that other workflows have too, with counts of their own.
func addRandomLimits(r *rand.Rand, w *messages.Workflow) {
	choices := []func(*messages.Step){
		limit("a", 1+r.Int32N(3)), limit("b", 1+r.Int32N(3)),
		rate("a", 1+r.Int32N(8), 300*time.Millisecond), rate("slow", 10+r.Int32N(20), 20*time.Second),
	}
	for _, step := range w.Steps {
		for _, add := range choices {
			if step.Gang == nil && r.IntN(3) == 0 {
				add(step)
			}
		}
	}
}

// startSeconds gives the times at which commands started, to the nearest second after the first.
func (s *scene) startSeconds() (seconds []int) {
	for _, r := range s.ran {
		seconds = append(seconds, int((r.at - s.ran[0].at).Round(time.Second).Seconds()))
	}
	return seconds
}

func (s *scene) restartLeader() {
	s.CrashLeader()
	s.StartLeader()
}

func TestOneCustomerAtItsLimitDelaysNoOther(t *testing.T) {
	explore(t, func(s *scene) {
		var last int64
		for range 6 {
			last = s.submit(batch("acme", 1, 10*time.Second, limit("acme", 2)))
		}
		s.succeeds(s.submit(batch("other", 2, time.Second, limit("other", 2))))
		require.Less(s, s.Elapsed(), 2*time.Second)
		require.Equal(s, `waits for the limit "acme" of 2 at once: 2 running`, s.why(last))
		s.restartLeader()
		s.started(8)
		require.Equal(s, []int{0, 0, 0, 0, 10, 10, 20, 20}, s.startSeconds())
	}, cores(4))
}

func TestWaitersOnAKeyGoInTheOrderOfTheShare(t *testing.T) {
	for share, order := range map[messages.Share]string{messages.Share_SHARE_FAIR: "a b c a b a", messages.Share_SHARE_FIFO: "a a a b b c"} {
		explore(t, func(s *scene) {
			var ids []int64
			for i, name := range []string{"a", "b", "c"} {
				ids = append(ids, s.submit(batch(name, int64(3-i), time.Second, limit("key", 1))))
			}
			for _, id := range ids {
				s.succeeds(id)
			}
			require.Equal(s, order, s.order())
		}, cores(4), testkit.Settings(&messages.Settings{Share: share}))
	}
}

func TestTheNewestCountOutlivesItsWorkflowAndTheLeader(t *testing.T) {
	explore(t, func(s *scene) {
		old := s.submit(batch("old", 100, time.Minute, limit("key", 1)))
		newest := s.submit(batch("new", 1, time.Second, limit("key", 3)))
		s.succeeds(newest)
		call(s, &messages.ForgetRequest{Id: newest})
		s.restartLeader()
		s.Advance(70 * time.Second)
		require.Equal(s, `waits for the limit "key" of 3 at once: 3 running`, s.why(old))

		lower := s.submit(batch("lower", 1, time.Second, limit("key", 2)))
		require.Equal(s, `waits for the limit "key" of 2 at once: 3 running`, s.why(old))
		s.cancel(lower)
		s.cancel(old)
		s.wait(old)
		s.retry(old)
		s.Advance(time.Second)
		require.Equal(s, `waits for the limit "key" of 2 at once: 2 running`, s.why(old))
		s.cancel(old)
	}, cores(8))
}

func TestNothingIsStoredOfAKeyOnceItsWorkflowsAndStartsAreGone(t *testing.T) {
	explore(t, func(s *scene) {
		for i := range 20 {
			s.submit(batch("job", 1, time.Duration(1+i/5)*time.Second, limit(fmt.Sprint(i%3), 9), rate("all", 50, 20*time.Second)))
			s.Advance(100 * time.Millisecond)
		}
		s.Advance(10 * time.Second)
		s.restartLeader()
		// The testkit demands at the end that no record is left which nothing accounts for.
		s.Advance(time.Minute)
	}, cores(20), testkit.Settings(&messages.Settings{Keep: dur(time.Second)}))
}

var unheeding = cluster.Func("unheeding", func(ctx context.Context, d time.Duration) (int, error) {
	return 0, cluster.Sleep(context.WithoutCancel(ctx), d)
})

func TestAJobThatIsStillStoppingKeepsItsPlace(t *testing.T) {
	testkit.Check(t, 3, func(sim *testkit.Sim) {
		s := newScene(sim, cores(4), testkit.Funcs(unheeding))
		stubborn, err := unheeding.Submit(s.Context(), s.Pool, time.Minute, cluster.Limit("key", 1), cluster.KillAfter(time.Second))
		require.NoError(s, err)
		next := s.submit(batch("next", 1, time.Second, limit("key", 1)))
		s.Advance(time.Second)
		s.cancel(stubborn.ID())
		s.Advance(20 * time.Second)
		s.restartLeader()
		s.succeeds(next)
		require.InDelta(s, 60, s.ran[0].at.Seconds(), 1)
	})
}

func TestARateHoldsOverAnyWindowAndOpensOnTime(t *testing.T) {
	explore(t, func(s *scene) {
		perTen := rate("api", 3, 10*time.Second)
		s.succeeds(s.submit(batch("first", 1, 7*time.Second, perTen)))
		id := s.submit(batch("more", 6, time.Minute, perTen))
		s.Advance(time.Second)
		require.Regexp(s, `^waits for the rate "api" of 3 in 10s: 3 started, so the next may start at .*:10 UTC$`, s.why(id))
		s.succeeds(id)
		require.Equal(s, []int{0, 7, 7, 10, 17, 17, 20}, s.startSeconds())
		require.Less(s, s.ran[3].at-s.ran[0].at, 10*time.Second+50*time.Millisecond)
	}, cores(8), testkit.Settings(&messages.Settings{ProraterInterval: dur(time.Hour)}))
}

func TestANewLeaderNeitherForgetsStartsNorCountsThemTwice(t *testing.T) {
	explore(t, func(s *scene) {
		daily := rate("api", 3, 2*time.Minute)
		s.succeeds(s.submit(batch("done", 1, 10*time.Second, daily)))
		s.submit(batch("long", 1, 3*time.Minute, daily))
		for range 2 {
			s.Advance(10 * time.Second)
			s.restartLeader()
		}
		s.Advance(10 * time.Second)
		s.succeeds(s.submit(batch("late", 3, time.Second, daily)))
		require.Equal(s, []int{0, 10, 40, 120, 130}, s.startSeconds())
	}, cores(8))
}

func TestAJobWithTwoKeysIsNotStarved(t *testing.T) {
	explore(t, func(s *scene) {
		// The two keys never come free at the same moment.
		a := s.submit(batch("a", 1000, time.Second, limit("a", 1)))
		s.Advance(500 * time.Millisecond)
		b := s.submit(batch("b", 1000, time.Second, limit("b", 1)))
		s.succeeds(s.submit(batch("both", 1, time.Second, limit("a", 1), limit("b", 1))))
		require.Less(s, s.Elapsed(), 15*time.Second)
		s.cancel(a)
		s.cancel(b)
	}, cores(4))
}

func TestALargeJobIsNotStarvedBySmallOnesWithItsKey(t *testing.T) {
	explore(t, func(s *scene) {
		free := s.submit(batch("free", 1000, 1300*time.Millisecond, func(step *messages.Step) { step.MaxParallel = 1 }))
		small := s.submit(batch("small", 1000, time.Second, limit("key", 1)))
		impossible := s.submit(batch("impossible", 1, time.Second, limit("key", 1), needs(cpus(99))))
		s.succeeds(s.submit(batch("large", 1, time.Second, limit("key", 1), needs(cpus(4)))))
		require.Less(s, s.Elapsed(), 30*time.Second)

		before := len(s.runsOf("small"))
		s.Advance(20 * time.Second)
		require.InDelta(s, 20, len(s.runsOf("small"))-before, 1, "a job that cannot be placed keeps no place from the others")
		for _, id := range []int64{free, small, impossible} {
			s.cancel(id)
		}
	}, cores(4))
}

func TestNoWorkerIsHeldForAJobAtItsLimit(t *testing.T) {
	explore(t, func(s *scene) {
		s.submit(batch("holder", 1, 30*time.Second, limit("key", 1), needs(cpus(0))))
		s.submit(batch("large", 1, time.Second, limit("key", 1), needs(cpus(4))))
		s.succeeds(s.submit(batch("small", 40, time.Second)))
		require.Less(s, s.Elapsed(), 11*time.Second)
	}, cores(4))
}

func TestReusedJobsNeedNoPlace(t *testing.T) {
	testkit.Explore(t, seeds.Count(3), func(sim *testkit.Sim) {
		disk := sim.NewDisk()
		disk.Write("/project/README", "")
		s := newScene(sim, cores(4), testkit.SharedDisk(disk))
		for range 2 {
			step := batch("make", 3, time.Second, rate("api", 3, time.Hour), func(step *messages.Step) {
				step.Cwd, step.Outputs = "/project", []*messages.Output{{Path: "{}.out"}}
			})
			s.succeeds(s.submitWorkflow(&messages.Workflow{Project: "/project", Steps: []*messages.Step{step}}))
		}
		require.Len(s, s.ran, 3)
		require.Less(s, s.Elapsed(), time.Minute)
	})
}

func TestBadLimitsAreRefused(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		refuses := func(want string, steps ...*messages.Step) {
			_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: steps}})
			require.ErrorContains(s, err, want)
		}
		job := func(edits ...func(*messages.Step)) *messages.Step { return batch("job", 1, time.Second, edits...) }
		s.succeeds(s.submit(job(limit("k", 1), rate("k", 2, time.Second))))
		refuses("must allow at least 1", job(limit("k", 0)))
		refuses("needs a key", job(rate("", 1, time.Second)))
		refuses("over the limit of 256", job(limit(strings.Repeat("k", 257), 1)))
		refuses("from a millisecond", job(rate("k", 1, 0)))
		refuses(`has the rate "k" twice; a key has one rate`, job(rate("k", 1, time.Second), rate("k", 9, time.Hour)))
		refuses(`the limit "k" is 2 at once here and 1 at once in step "job"`, job(limit("k", 1)), batch("other", 1, time.Second, limit("k", 2)))
		refuses("may have 8 of each", job(slices.Repeat([]func(*messages.Step){limit("k", 1)}, 9)...))
		refuses("a gang starts and recovers as a whole", job(limit("k", 9), func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} }))
	})
}
