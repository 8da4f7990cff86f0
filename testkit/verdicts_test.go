package testkit_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// runner runs a scenario for some seeds, and gives its failure.
type runner func(seeds int, scenario func(*testkit.Sim)) string

// underBoth runs a test with Check and with Explore.
func underBoth(t *testing.T, test func(t *testing.T, run runner)) {
	t.Run("Check", func(t *testing.T) {
		test(t, func(seeds int, scenario func(*testkit.Sim)) string { return checkFailure(t, seeds, scenario) })
	})
	t.Run("Explore", func(t *testing.T) {
		test(t, func(seeds int, scenario func(*testkit.Sim)) string {
			var r recorder
			testkit.Explore(&r, seeds, scenario)
			return r.failure
		})
	})
}

func TestAPanicFailsTheTestOnlyIfAsked(t *testing.T) {
	buggy := on(func(actor.Context, string) {
		var counts map[string]int
		counts["x"]++ //nolint:staticcheck // This is the bug under test.
	})
	underBoth(t, func(t *testing.T, run runner) {
		provoke := func(sim *testkit.Sim) {
			sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) { ctx.Send(ctx.Spawn(buggy), "go") }))
			sim.Settle()
		}
		require.Empty(t, run(3, provoke))
		require.Regexp(t, `(?s)seed 1 failed at 0s: actor panicked: assignment to entry in nil map.*verdicts_test.go`, run(3, func(sim *testkit.Sim) {
			sim.FailOnPanic()
			provoke(sim)
		}))
	})
}

func TestActorsThatWaitForJobsWakeEachWithItsOwn(t *testing.T) {
	underBoth(t, func(t *testing.T, run runner) {
		require.Empty(t, run(20, func(sim *testkit.Sim) {
			pool := sim.Cluster(testkit.Workers(2), testkit.Funcs(Square))
			began, woke := sim.Elapsed(), map[time.Duration]time.Duration{}
			for _, takes := range []time.Duration{time.Second, 2 * time.Minute} {
				sim.Spawn(on(func(actor.Context, *actor.Started) {
					future, _ := Square.Submit(sim.Context(), pool, 2, cluster.Estimate(takes))
					_, err := future.Wait(sim.Context())
					require.NoError(sim, err)
					woke[takes] = sim.Elapsed() - began
				}))
			}
			sim.Advance(10 * time.Second)
			require.Equal(sim, 10*time.Second, sim.Elapsed()-began)
			require.Len(sim, woke, 1)
			sim.Await("both", func() bool { return len(woke) == 2 })
			for takes, at := range woke {
				require.InDelta(sim, takes, at, float64(200*time.Millisecond))
			}
		}))
	})
}

func TestAnActorCanLetTimePass(t *testing.T) {
	underBoth(t, func(t *testing.T, run runner) {
		require.Empty(t, run(3, func(sim *testkit.Sim) {
			probe := testkit.NewProbe[time.Duration](sim)
			probe.Request(sim.Spawn(on(func(ctx actor.Context, d time.Duration) {
				sim.Advance(d)
				ctx.Respond(sim.Elapsed())
			})), time.Hour)
			probe.ExpectSilence(time.Minute)
			require.Equal(sim, time.Hour, probe.Expect())
		}))
	})
}

func TestNothingPassesFromOneSeedToTheNext(t *testing.T) {
	underBoth(t, func(t *testing.T, run runner) {
		ids := map[string]bool{}
		require.Empty(t, run(70, func(sim *testkit.Sim) {
			require.False(sim, sim.System().IsStopped())
			var subscription *eventstream.Subscription
			heard := 0
			pid := sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
				switch ctx.Message().(type) {
				case *actor.Started:
					subscription = ctx.ActorSystem().EventStream.Subscribe(func(event any) {
						if count, is := event.(*int); is {
							*count++
						}
					})
				case *actor.Stopping:
					ctx.ActorSystem().EventStream.Unsubscribe(subscription)
				}
			}))
			sim.Settle()
			sim.System().EventStream.Publish(&heard)
			require.Equal(sim, 1, heard)
			ids[pid.Id] = true
			if sim.Seed() == 2 {
				sim.System().Shutdown()
			}
		}))
		require.Len(t, ids, 1)
	})
}

func TestAFailureThatDoesNotReplaySaysSo(t *testing.T) {
	underBoth(t, func(t *testing.T, run runner) {
		runs := 0
		failure := run(5, func(sim *testkit.Sim) {
			runs++
			sink := sim.Spawn(silent())
			sim.Send(sink, true)
			if runs == 2 {
				sim.Send(sink, "left over from seed 1")
			} else {
				sim.Send(sink, 1)
			}
			sim.Settle()
			require.NotEqual(sim, 2, runs)
		})
		require.Regexp(t, `(?s)seed 2 failed.*does not replay.*passed.*They part at message 3:\n  the run: .*got string.*the replay:.*got int`, failure)

		runs = 0
		require.Contains(t, run(1, func(sim *testkit.Sim) {
			runs++
			require.NotEqual(sim, 1, runs)
		}), "in the same order, and passed")
		require.NotContains(t, run(1, func(sim *testkit.Sim) { sim.Fatalf("always") }), "does not replay")
	})
}

// guarded makes a function that holds a semaphore of its process while it works.
func guarded() *cluster.Function[int, int] {
	held := false
	return cluster.Func("guarded", func(ctx context.Context, n int) (int, error) {
		for held {
			_ = cluster.Sleep(ctx, time.Second)
		}
		held = true
		defer func() { held = false }()
		return n, cluster.Sleep(ctx, time.Minute)
	})
}

func TestARestartedWorkerHasFreshStateOrTheBudgetEndsTheRun(t *testing.T) {
	crashWith := func(funcs func() testkit.Option) func(*testkit.Sim) {
		return func(sim *testkit.Sim) {
			sim.Budget(time.Hour, 1_000_000)
			pool := sim.Cluster(funcs())
			future, _ := guarded().Submit(sim.Context(), pool, 1)
			sim.Advance(30 * time.Second)
			pool.Worker(0).Restart()
			_, err := future.Wait(sim.Context())
			require.NoError(sim, err)
		}
	}
	underBoth(t, func(t *testing.T, run runner) {
		require.Empty(t, run(5, crashWith(func() testkit.Option {
			return testkit.FuncsFrom(func() []cluster.Handler { return []cluster.Handler{guarded()} })
		})))
		require.Regexp(t, `(?s)seed 1 failed at 1h0m0s: .*budget of 1h0m0s of virtual time, waiting for workflow 1 to end.*waits for its sleep.*MUSTER_SEED=1`,
			run(5, crashWith(func() testkit.Option { return testkit.Funcs(guarded()) })))
	})
}

func TestAnActorThatNeverRestsUsesUpTheSteps(t *testing.T) {
	underBoth(t, func(t *testing.T, run runner) {
		require.Contains(t, run(1, func(sim *testkit.Sim) {
			sim.Budget(time.Hour, 1000)
			sim.Send(sim.Spawn(on(func(ctx actor.Context, n int) { ctx.Send(ctx.Self(), n) })), 0)
			sim.Advance(time.Second)
		}), "seed 1 failed at 0s: the run has used up its budget of 1000 steps")
	})
}

func TestTheDefaultBudgetEndsAnEndlessWaitButNoAdvance(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	underBoth(t, func(t *testing.T, run runner) {
		monthly := func(sim *testkit.Sim) {
			sim.Go(func() {
				for cluster.Sleep(sim.Context(), 30*24*time.Hour) == nil {
				}
			})
		}
		require.Empty(t, run(1, func(sim *testkit.Sim) {
			monthly(sim)
			sim.Advance(century)
		}))
		require.Contains(t, run(1, func(sim *testkit.Sim) {
			monthly(sim)
			sim.Await("nothing", func() bool { return false })
		}), "budget of 87600h0m0s of virtual time, waiting for nothing")
	})
}

func TestChaosSoonFindsAFunctionThatIsNotIdempotent(t *testing.T) {
	const seeds = 300
	caught := 0
	for seed := range uint64(seeds) {
		require.NoError(t, testkit.Run(seed, func(sim *testkit.Sim) {
			charges := 0
			charge := cluster.Func("charge", func(_ context.Context, n int) (int, error) {
				charges++
				return n, nil
			})
			pool := sim.Cluster(testkit.Workers(3), testkit.Funcs(charge), testkit.JobsTake(20*time.Second))
			pool.Chaos(time.Minute)
			future, _ := charge.Submit(sim.Context(), pool, 1)
			_, _ = future.Wait(sim.Context())
			caught += min(max(charges-1, 0), 1)
		}))
	}
	t.Logf("%d of %d seeds charge twice", caught, seeds)
	require.GreaterOrEqual(t, caught, seeds/10)
}

func TestACrashAfterReturnRunsTheFunctionAgain(t *testing.T) {
	testkit.Check(t, 10, func(sim *testkit.Sim) {
		calls := 0
		pool, future := start(sim, func(context.Context) error {
			time.Sleep(time.Second)
			calls++
			return nil
		})
		pool.CrashAfterReturn()
		_, err := future.Wait(sim.Context())
		require.NoError(sim, err)
		require.Equal(sim, 2, calls)
	})
}

var shrunkReplay = regexp.MustCompile(`replay: MUSTER_SEED=(\d+) MUSTER_ONLY_FAULTS=(\S+) go test`)

func TestThirtyFaultsShrinkToThoseThatMatter(t *testing.T) {
	// The planted bug needs two faults: one that loses an attempt, and a panic.
	scenario := func(sim *testkit.Sim) {
		lost := false
		pool := sim.Cluster(testkit.Workers(3), testkit.Funcs(Square), testkit.JobsTake(time.Minute), testkit.OnAttempt(func(event *messages.JobEvent) {
			lost = lost || event.Attempt.Outcome == messages.Outcome_OUTCOME_LOST
		}))
		_, _ = Square.Map(sim.Context(), pool, make([]int, 12))
		for range 4 {
			pool.Chaos(4 * time.Minute)
		}
		sim.Advance(4 * time.Minute)
		require.False(sim, lost && pool.Panics() > 0, "a lost attempt and a panic")
	}
	underBoth(t, func(t *testing.T, run runner) {
		failure := run(50, scenario)
		var kept, all int
		_, story, _ := strings.Cut(failure, "It fails with")
		t.Log(story)
		_, err := fmt.Sscanf(story, " %d of its %d faults", &kept, &all)
		require.NoError(t, err, failure)
		require.GreaterOrEqual(t, all, 30)
		require.LessOrEqual(t, kept, 3)
		require.Regexp(t, `at \d+\.\d+s .* panics`, story)

		line := shrunkReplay.FindStringSubmatch(story)
		t.Setenv("MUSTER_SEED", line[1])
		t.Setenv("MUSTER_ONLY_FAULTS", line[2])
		require.Contains(t, run(1, scenario), fmt.Sprintf("It fails with %d of its %d faults", kept, kept))
		t.Setenv("MUSTER_ONLY_FAULTS", "none")
		require.Empty(t, run(1, scenario))
		t.Setenv("MUSTER_ONLY_FAULTS", "3;4")
		require.Contains(t, run(1, scenario), "it must list the numbers of faults")
	})
}

func TestAFailureThatNeedsNoFaultSaysSo(t *testing.T) {
	require.Regexp(t, `(?s)It fails with none of its \d+ faults too.*MUSTER_ONLY_FAULTS=none`, failureOf(t, "", func(sim *testkit.Sim) {
		sim.Cluster().Chaos(time.Minute)
		sim.Advance(time.Minute)
		sim.Fatalf("always")
	}))
}

func TestExploreSaysWhenItSeesRealTime(t *testing.T) {
	for words, scenario := range map[string]func(*testkit.Sim){
		"a future was used": func(sim *testkit.Sim) {
			sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) {
				require.ErrorIs(sim, ctx.RequestFuture(ctx.Self(), 1, time.Millisecond).Wait(), actor.ErrTimeout)
			}))
		},
		"a supervisor counted failures": func(sim *testkit.Sim) {
			child, _ := failingChild(sim)
			sim.Send(child, "fail")
			sim.Send(child, "fail")
		},
		"got a string from a real timer or goroutine": func(sim *testkit.Sim) {
			probe, sent := testkit.NewProbe[string](sim), make(chan struct{})
			time.AfterFunc(0, func() {
				sim.Send(probe.PID(), "tick")
				close(sent)
			})
			<-sent
			probe.Expect()
		},
	} {
		var r recorder
		testkit.Explore(&r, 3, func(sim *testkit.Sim) {
			scenario(sim)
			sim.Settle()
		})
		require.Empty(t, r.failure)
		require.Regexp(t, "^testkit: in seed 1, .*"+words+".*testkit.Check.*\n$", r.log)
	}

	var r recorder
	testkit.Explore(&r, 3, func(sim *testkit.Sim) {
		pool, probe := sim.Cluster(), testkit.NewProbe[*messages.Cancelled](sim)
		future, _ := Square.Submit(sim.Context(), pool, 2)
		_, _ = pool.SubscribeCancellation(future.ID(), probe.PID())
		require.NoError(sim, future.Cancel(sim.Context(), "enough"))
		probe.Expect()
	})
	require.Empty(t, r.failure+r.log)
}
