package testkit_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/router"
	"github.com/asynkron/protoactor-go/scheduler"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// on makes an actor that handles messages of one type.
func on[T any](handle func(actor.Context, T), options ...actor.PropsOption) *actor.Props {
	return actor.PropsFromFunc(handler(handle), options...)
}

func handler[T any](handle func(actor.Context, T)) actor.ReceiveFunc {
	return func(ctx actor.Context) {
		if message, is := ctx.Message().(T); is {
			handle(ctx, message)
		}
	}
}

func silent() *actor.Props { return actor.PropsFromFunc(func(actor.Context) {}) }

func checkFailure(t *testing.T, seeds int, scenario func(*testkit.Sim)) string {
	var r recorder
	testkit.CheckInto(t, &r, seeds, scenario)
	return r.failure
}

// failingChild spawns a child that panics at any string, and gives the times of its starts.
func failingChild(sim *testkit.Sim, options ...actor.PropsOption) (child *actor.PID, starts *[]time.Duration) {
	starts = new([]time.Duration)
	sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) {
		child = ctx.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			switch ctx.Message().(type) {
			case *actor.Started:
				*starts = append(*starts, sim.Elapsed())
			case string:
				panic("as asked")
			}
		}))
	}, options...))
	sim.Settle()
	return child, starts
}

func TestStockSupervisorsCountVirtualTime(t *testing.T) {
	for name, options := range map[string][]actor.PropsOption{
		"the default": nil,
		"one for one": {actor.WithSupervisor(actor.NewOneForOneStrategy(3, time.Second, actor.DefaultDecider))},
		"all for one": {actor.WithSupervisor(actor.NewAllForOneStrategy(3, time.Second, actor.DefaultDecider))},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Check(t, 5, func(sim *testkit.Sim) {
				child, starts := failingChild(sim, options...)
				for range 24 {
					sim.Send(child, "fail")
					sim.Advance(time.Hour)
				}
				require.Len(sim, *starts, 25)
				for range 11 {
					sim.Send(child, "fail")
				}
				testkit.NewProbe[int](sim).ExpectTerminated(child)
			})
		})
	}
}

func TestStockBackoffFollowsTheClockAndTheSeed(t *testing.T) {
	var runs [2][]time.Duration
	for i := range runs {
		testkit.Check(t, 10, func(sim *testkit.Sim) {
			child, starts := failingChild(sim, actor.WithSupervisor(actor.NewExponentialBackoffStrategy(time.Hour, time.Minute)))
			for range 3 {
				sim.Send(child, "fail")
			}
			sim.Advance(3 * time.Hour)
			sim.Send(child, "fail")
			sim.Advance(time.Hour)
			require.InDeltaSlice(sim, []time.Duration{0, time.Minute, 3 * time.Minute, 6 * time.Minute, 181 * time.Minute}, *starts, 2000)
			runs[i] = append(runs[i], *starts...)
		})
	}
	require.Equal(t, runs[0], runs[1])
}

func TestAFutureInsideReceiveGetsItsReplyOrTimesOutOnTime(t *testing.T) {
	testkit.Check(t, 20, func(sim *testkit.Sim) {
		probe := testkit.NewProbe[string](sim)
		asker := sim.Spawn(on(func(ctx actor.Context, to *actor.PID) {
			reply, err := ctx.RequestFuture(to, 7, 10*time.Minute).Result()
			ctx.Respond(fmt.Sprint(reply, " ", err, " ", sim.Elapsed()))
		}))
		probe.Request(asker, sim.Spawn(newTally()))
		probe.Request(asker, sim.Spawn(silent()))
		require.Equal(sim, "7 <nil> 0s", probe.Expect())
		require.Equal(sim, "<nil> future: timeout 10m0s", probe.Expect())
	})
}

func TestTheTestItselfCanUseTheRootContextAndSleep(t *testing.T) {
	testkit.Check(t, 20, func(sim *testkit.Sim) {
		root := sim.System().Root
		counter := root.Spawn(newTally())
		var senders sync.WaitGroup
		for n := range 5 {
			senders.Go(func() { root.Send(counter, n) })
		}
		senders.Wait()
		defer scheduler.NewTimerScheduler(root).SendRepeatedly(time.Second, time.Minute, counter, 100)()
		time.Sleep(time.Hour)
		sum, err := root.RequestFuture(counter, 0, time.Second).Result()
		require.NoError(sim, err)
		require.Equal(sim, 6010, sum)
		require.True(sim, time.Now().Equal(sim.Now()))
		require.Equal(sim, time.Hour, sim.Elapsed())
		require.NoError(sim, root.StopFuture(counter).Wait())
	})
}

func TestTheSchedulerBreaksASilence(t *testing.T) {
	failure := checkFailure(t, 1, func(sim *testkit.Sim) {
		probe := testkit.NewProbe[string](sim)
		sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) {
			scheduler.NewTimerScheduler(ctx).SendOnce(time.Minute, probe.PID(), "tick")
		}))
		probe.ExpectSilence(time.Hour)
	})
	require.Contains(t, failure, "seed 1 failed at 1m0s: a probe expected silence for 1h0m0s and got the string tick")
}

// orders gives the different results of a scenario over some seeds, each of which must repeat.
func orders(t *testing.T, scenario func(*testkit.Sim) string) map[string]bool {
	var runs [2][]string
	different := map[string]bool{}
	for i := range runs {
		testkit.Check(t, 60, func(sim *testkit.Sim) {
			order := scenario(sim)
			different[order] = true
			runs[i] = append(runs[i], order)
		})
	}
	require.Equal(t, runs[0], runs[1])
	return different
}

func TestTheSeedOrdersWhatWakesAtOneMoment(t *testing.T) {
	for name, start := range map[string]func(sim *testkit.Sim, ctx actor.Context, to *actor.PID, letter string){
		"the scheduler": func(_ *testkit.Sim, ctx actor.Context, to *actor.PID, letter string) {
			scheduler.NewTimerScheduler(ctx).SendOnce(time.Minute, to, letter)
		},
		"continuations": func(sim *testkit.Sim, ctx actor.Context, to *actor.PID, letter string) {
			ctx.ReenterAfter(ctx.RequestFuture(sim.Spawn(silent()), 0, time.Minute), func(any, error) { ctx.Send(to, letter) })
		},
		"goroutines": func(sim *testkit.Sim, _ actor.Context, to *actor.PID, letter string) {
			go func() {
				time.Sleep(time.Minute)
				sim.System().Root.Send(to, letter)
			}()
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Len(t, orders(t, func(sim *testkit.Sim) string {
				probe := testkit.NewProbe[string](sim)
				sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) {
					for _, letter := range []string{"a", "b", "c"} {
						start(sim, ctx, probe.PID(), letter)
					}
				}))
				order := probe.Expect() + probe.Expect() + probe.Expect()
				require.Equal(sim, time.Minute, sim.Elapsed())
				return order
			}), 6)
		})
	}
}

type named string

func (n named) Hash() string { return string(n) }

func TestRoutersFollowTheSeed(t *testing.T) {
	routee := actor.WithFunc(handler(func(ctx actor.Context, _ named) { ctx.Respond(ctx.Self().Id) }))
	for name, pool := range map[string]func(int, ...actor.PropsOption) *actor.Props{
		"random": router.NewRandomPool, "round robin": router.NewRoundRobinPool, "broadcast": router.NewBroadcastPool,
		"consistent hash": router.NewConsistentHashPool,
	} {
		t.Run(name, func(t *testing.T) {
			require.Greater(t, len(orders(t, func(sim *testkit.Sim) (order string) {
				root, probe := sim.System().Root, testkit.NewProbe[string](sim)
				pid := root.Spawn(pool(3, routee))
				root.Send(pid, &router.AddRoutee{PID: sim.Spawn(actor.PropsFromFunc(nil, routee))})
				for i := range 6 {
					probe.Request(pid, named(fmt.Sprint(i)))
					sim.Step()
				}
				for range 6 {
					order += probe.Expect()
				}
				require.NoError(sim, root.PoisonFuture(pid).Wait())
				require.Zero(sim, sim.Elapsed())
				return order
			})), 1)
		})
	}
}

func TestStashBehaviourPipeAndEventStream(t *testing.T) {
	testkit.Check(t, 20, func(sim *testkit.Sim) {
		probe, counter := testkit.NewProbe[string](sim), sim.Spawn(newTally())
		sim.System().EventStream.Subscribe(func(event any) {
			if text, is := event.(string); is {
				sim.Send(probe.PID(), text)
			}
		})
		failed := false
		pid := sim.Spawn(actor.PropsFromProducer(func() actor.Actor {
			behaviour := actor.NewBehavior()
			behaviour.Become(handler(func(ctx actor.Context, text string) {
				if !failed {
					failed = true
					ctx.Stash()
					panic("once")
				}
				ctx.RequestFuture(counter, 3, time.Second).PipeTo(ctx.Self())
				behaviour.Become(handler(func(ctx actor.Context, n int) { ctx.ActorSystem().EventStream.Publish(strings.Repeat(text, n)) }))
			}))
			return actor.ReceiveFunc(behaviour.Receive)
		}))
		sim.Send(pid, "x")
		require.Equal(sim, "xxx", probe.Expect())
	})
}

func TestFunctionsUseGoTimeAndHearOfCancellation(t *testing.T) {
	testkit.Check(t, 10, func(sim *testkit.Sim) {
		var slept, timed time.Duration
		var cause error
		pool, future := start(sim, func(ctx context.Context) error {
			began := time.Now()
			time.Sleep(time.Minute)
			slept = time.Since(began)
			limited, cancel := context.WithTimeout(ctx, 2*time.Minute)
			defer cancel()
			require.ErrorIs(sim, cluster.Sleep(limited, time.Hour), context.DeadlineExceeded)
			timed = time.Since(began)
			select {
			case <-ctx.Done():
			case <-time.After(time.Hour):
			}
			cause = context.Cause(ctx)
			return cause
		})
		limited, cancel := context.WithTimeout(sim.Context(), 5*time.Minute)
		defer cancel()
		before := sim.Elapsed()
		_, err := future.Wait(limited)
		require.ErrorIs(sim, err, context.DeadlineExceeded)
		require.Equal(sim, 5*time.Minute, sim.Elapsed()-before)
		require.NoError(sim, future.Cancel(sim.Context(), "enough"))
		sim.Await("the function to return", func() bool { return pool.Worker(0).Running() == 0 })
		require.Equal(sim, []any{time.Minute, 3 * time.Minute}, []any{slept, timed})
		require.ErrorIs(sim, cause, cluster.ErrCancelled)
		require.Less(sim, sim.Elapsed()-before, 6*time.Minute)
	})
}

func TestAWaitOutlastsALongTimerOfGos(t *testing.T) {
	testkit.Check(t, 1, func(sim *testkit.Sim) {
		var fired sync.WaitGroup
		fired.Go(func() { time.Sleep(30 * 24 * time.Hour) })
		fired.Wait()
		flag := make(chan bool, 1)
		time.AfterFunc(time.Hour, func() { flag <- true })
		sim.Await("a flag", func() bool { return len(flag) > 0 })
		require.InDelta(sim, 721*time.Hour, sim.Elapsed(), float64(time.Minute))
		_, future := start(sim, func(context.Context) error {
			time.Sleep(45 * time.Minute)
			return nil
		})
		_, err := future.Wait(sim.Context())
		require.NoError(sim, err)
	})
}

func TestLargeValuesWorkInsideAndOutsideABubble(t *testing.T) {
	echo := cluster.Func("echo", func(_ context.Context, text string) (string, error) { return text, nil })
	scenario := func(sim *testkit.Sim) {
		future, _ := echo.Submit(sim.Context(), sim.Cluster(testkit.Funcs(echo)), strings.Repeat("a", 1<<16))
		text, err := future.Wait(sim.Context())
		require.NoError(sim, err)
		require.Len(sim, text, 1<<16)
	}
	testkit.Check(t, 2, scenario)
	testkit.Explore(t, 1, scenario)
}

func TestAStuckCheckShowsWhereEachPartIsBlocked(t *testing.T) {
	failure := checkFailure(t, 1, func(sim *testkit.Sim) {
		sim.Spawn(on(func(actor.Context, *actor.Started) { <-sim.Context().Done() }))
		<-sim.Context().Done()
	})
	require.Regexp(t, `(?s)stuck waiting for the test to go on.*actor is blocked at.*check_test.go.*the test is blocked at.*check_test.go.*MUSTER_SEED=1`, failure)
}

func TestAMutexThatStopsTimeFailsWithItsSeed(t *testing.T) {
	var mu sync.Mutex
	mu.Lock()
	ended := make(chan struct{})
	failure := checkFailure(t, 1, func(*testkit.Sim) {
		defer close(ended)
		mu.Lock()
		defer mu.Unlock()
	})
	require.Regexp(t, `(?s)seed 1 hangs.*sync.Mutex.*check_test.go.*MUSTER_SEED=1`, failure)
	mu.Unlock()
	<-ended
	goleak.VerifyNone(t, goleak.IgnoreAnyFunction("testing.(*T).Run"))
}

func TestAFailureOnAnyGoroutineFailsTheSeed(t *testing.T) {
	for words, scenario := range map[string]func(*testkit.Sim){
		"from a timer": func(sim *testkit.Sim) { time.AfterFunc(time.Second, func() { sim.Fatalf("from a timer") }) },
		"from an actor": func(sim *testkit.Sim) {
			sim.Spawn(on(func(actor.Context, *actor.Started) { sim.Fatalf("from an actor") }))
		},
		"from a callback":       func(sim *testkit.Sim) { sim.After(time.Second, func() { sim.Fatalf("from a callback") }) },
		"panic in the test":     func(*testkit.Sim) { panic("oops") },
		"called runtime.Goexit": func(*testkit.Sim) { runtime.Goexit() },
	} {
		require.Contains(t, checkFailure(t, 1, func(sim *testkit.Sim) {
			scenario(sim)
			time.Sleep(time.Minute)
		}), words)
	}
	require.Contains(t, checkFailure(t, 1, func(sim *testkit.Sim) { sim.Errorf("at the very end") }), "at the very end")
}

func TestACheckLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	var kept *testkit.Sim
	testkit.Check(t, 5, func(sim *testkit.Sim) {
		kept = sim
		sink := sim.Spawn(silent())
		sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) {
			scheduler.NewTimerScheduler(ctx).SendRepeatedly(0, time.Second, sink, 1)
			_ = ctx.RequestFuture(sink, 1, 48*time.Hour).Wait()
		}))
		sim.Go(func() { time.Sleep(time.Hour) })
		sim.Go(func() { _ = cluster.Sleep(sim.Context(), testkit.Forever) })
		sim.Send(sim.System().NewLocalPID("nobody"), "a dead letter")
		sim.Advance(time.Minute)
	})
	require.Equal(t, time.Minute, kept.Elapsed())
}

// busyScenario mixes futures, timers, a router and jobs, with many things due at the same moment.
func busyScenario(sim *testkit.Sim) {
	nap := cluster.Func("nap", func(ctx context.Context, n int) (int, error) {
		time.Sleep(time.Duration(n%3) * time.Second)
		return n, ctx.Err()
	})
	pool := sim.Cluster(testkit.Workers(2), testkit.Funcs(nap))
	probe := testkit.NewProbe[int](sim)
	runners := sim.Spawn(router.NewRandomPool(3, actor.WithFunc(handler(func(ctx actor.Context, n int) {
		future, err := nap.Submit(sim.Context(), pool, n)
		require.NoError(sim, err)
		result, _ := future.Wait(sim.Context())
		ctx.Respond(result)
	}))))
	sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch message := ctx.Message().(type) {
		case *actor.Started:
			for n := range 6 {
				scheduler.NewTimerScheduler(ctx).SendOnce(time.Duration(n/3)*time.Second, ctx.Self(), n)
			}
		case int:
			future := ctx.RequestFuture(runners, message, 2*time.Second)
			if message == 5 {
				_ = future.Wait()
			}
			ctx.ReenterAfter(future, func(any, error) { ctx.Send(probe.PID(), message) })
		}
	}))
	for range 6 {
		sim.Logf("%d", probe.Expect())
	}
}

func TestASeedGivesOneTraceAloneInARangeAndOnAnyNumberOfProcessors(t *testing.T) {
	count := seeds.Count(1000)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var hashes []string
	hashed := func(sim *testkit.Sim) {
		busyScenario(sim)
		hashes = append(hashes, sim.TraceHash())
	}
	t.Setenv("MUSTER_SEED", "")
	testkit.Check(t, count, hashed)
	inRange := hashes
	require.Len(t, inRange, count)

	runtime.GOMAXPROCS(8)
	hashes = nil
	for seed := count; seed > 0; seed-- {
		t.Setenv("MUSTER_SEED", fmt.Sprint(seed))
		testkit.Check(t, 1, hashed)
		require.Equal(t, inRange[seed-1], hashes[len(hashes)-1], "seed %d", seed)
	}
	require.NotEqual(t, inRange[0], inRange[1])
}

func TestTheGuardianOfARootContextSupervises(t *testing.T) {
	testkit.Check(t, 3, func(sim *testkit.Sim) {
		stopAtOnce := actor.NewOneForOneStrategy(1, time.Second, func(any) actor.Directive { return actor.StopDirective })
		pid := sim.System().Root.Copy().WithGuardian(stopAtOnce).Spawn(on(func(actor.Context, string) { panic("as asked") }))
		sim.Send(pid, "fail")
		testkit.NewProbe[int](sim).ExpectTerminated(pid)
	})
}

type unimportant struct{}

func (unimportant) NotInfluenceReceiveTimeout() {}

func TestAReceiveTimeoutCountsFromTheEndOfAMessageAndPassesMiddleware(t *testing.T) {
	testkit.Check(t, 5, func(sim *testkit.Sim) {
		probe := testkit.NewProbe[time.Duration](sim)
		tell := func(next actor.ReceiverFunc) actor.ReceiverFunc {
			return func(ctx actor.ReceiverContext, envelope *actor.MessageEnvelope) {
				if _, is := envelope.Message.(*actor.ReceiveTimeout); is {
					sim.Send(probe.PID(), sim.Elapsed())
				}
				next(ctx, envelope)
			}
		}
		pid := sim.Spawn(on(func(ctx actor.Context, work time.Duration) {
			ctx.SetReceiveTimeout(10 * time.Minute)
			time.Sleep(work)
		}, actor.WithReceiverMiddleware(tell)))
		sim.Send(pid, time.Minute)
		sim.Send(pid, 20*time.Minute)
		probe.ExpectSilence(25 * time.Minute)
		sim.Send(pid, unimportant{})
		require.Equal(sim, 31*time.Minute, probe.Expect())
		probe.ExpectSilence(time.Hour)
	})
}

func TestAFunctionsGoroutinesShareItsLogger(t *testing.T) {
	testkit.Check(t, 5, func(sim *testkit.Sim) {
		pool, future := start(sim, func(ctx context.Context) error {
			var parts sync.WaitGroup
			for range 3 {
				parts.Go(func() { cluster.Log(ctx).Info("one part") })
			}
			parts.Wait()
			return nil
		})
		require.NoError(sim, future.Run.Wait(sim.Context()))
		var text string
		require.NoError(sim, messages.Stream(sim.Context(), pool, &messages.ReadLogRequest{Attempt: attemptOf(sim, pool, future.ID())}, func(piece *messages.ReadLogResponse) error {
			text += string(piece.Data)
			return nil
		}))
		require.Equal(sim, 3, strings.Count(text, "one part"))
	})
}

func attemptOf(sim *testkit.Sim, pool *testkit.Pool, workflow int64) uint64 {
	list, err := messages.Call(sim.Context(), pool, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: workflow}})
	require.NoError(sim, err)
	return list.Jobs[0].Attempts[0].Id
}

func TestAFunctionsGoroutinesStopWithItsWorker(t *testing.T) {
	for name, work := range map[string]func(context.Context, *testkit.Pool){
		"in a sleep": func(ctx context.Context, _ *testkit.Pool) { _ = cluster.Sleep(ctx, 2*time.Second) },
		"at a call": func(ctx context.Context, pool *testkit.Pool) {
			time.Sleep(2 * time.Second)
			_, _ = messages.Call(ctx, pool, &messages.ListWorkflowsRequest{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Check(t, 5, func(sim *testkit.Sim) {
				var pool *testkit.Pool
				done := 0
				pool, _ = start(sim, func(ctx context.Context) error {
					var parts sync.WaitGroup
					for range 2 {
						parts.Go(func() {
							work(ctx, pool)
							done++
						})
						parts.Wait()
					}
					return nil
				})
				sim.Advance(time.Second)
				pool.Worker(0).Pause()
				sim.Advance(3 * time.Second)
				require.Zero(sim, done)
				pool.Worker(0).Resume()
				sim.Advance(time.Second)
				require.Equal(sim, 1, done)
				pool.Worker(0).Crash()
				sim.Advance(time.Minute)
				require.Equal(sim, 1, done)
			})
		})
	}
}

func TestTheContextOfTheTestServesEverySeed(t *testing.T) {
	testkit.Check(t, 3, func(sim *testkit.Sim) {
		future, err := Square.Submit(t.Context(), sim.Cluster(testkit.Funcs(Square)), 2)
		require.NoError(sim, err)
		require.NoError(sim, future.Run.Wait(t.Context()))
	})
}

func TestACallbackThatWaitsFailsTheSeed(t *testing.T) {
	for _, wait := range []func(sim *testkit.Sim, ask func() bool){
		func(sim *testkit.Sim, ask func() bool) { sim.After(time.Second, func() { ask() }) },
		func(sim *testkit.Sim, ask func() bool) { sim.Await("an answer", ask) },
	} {
		require.Contains(t, checkFailure(t, 1, func(sim *testkit.Sim) {
			counter := sim.Spawn(newTally())
			wait(sim, func() bool { return sim.System().Root.RequestFuture(counter, 1, time.Minute).Wait() == nil })
			sim.Advance(time.Hour)
		}), "has waited for 1m0s, while the world stood still")
	}
}

func TestARunThatIsBusyForEverIsReportedBeforeGoTestTimesOut(t *testing.T) {
	var r recorder
	var released atomic.Bool
	testkit.CheckLateInto(t, &r, func(*testkit.Sim) {
		for !released.Load() {
			runtime.Gosched()
		}
	})
	released.Store(true)
	require.Regexp(t, `(?s)seed 1 hangs: go test is about to time out.*check_test.go.*MUSTER_SEED=1`, r.failure)
	goleak.VerifyNone(t, goleak.IgnoreAnyFunction("testing.(*T).Run"))
}
