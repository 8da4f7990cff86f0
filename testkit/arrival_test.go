package testkit_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/scheduler"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/testkit"
)

type lease struct {
	number int
	holder *actor.PID
	since  time.Time
	next   *lease
}

type expiry struct{ lease *lease }

func TestTimersWhoseMessagesDifferBehindAPointerFollowTheSeed(t *testing.T) {
	require.Len(t, orders(t, func(sim *testkit.Sim) (order string) {
		probe := testkit.NewProbe[expiry](sim)
		sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) {
			for number := range 3 {
				ring := &lease{number: number, holder: ctx.Self(), since: time.Now()}
				ring.next = ring
				scheduler.NewTimerScheduler(ctx).SendOnce(time.Minute, probe.PID(), expiry{ring})
			}
		}))
		for range 3 {
			order += fmt.Sprint(probe.Expect().lease.number)
		}
		return order
	}), 6)
}

func TestIDsThatGoroutinesRaceForDoNotDecideTheirOrder(t *testing.T) {
	// On one processor, goroutines get their ids in the order in which they are started.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, call := range map[string]func(sim *testkit.Sim, counter *actor.PID){
		"a request": func(sim *testkit.Sim, counter *actor.PID) { sim.System().Root.RequestFuture(counter, 1, time.Second) },
		"a spawn":   func(sim *testkit.Sim, _ *actor.PID) { sim.System().Root.Spawn(silent()) },
	} {
		t.Run(name, func(t *testing.T) {
			require.Len(t, orders(t, func(sim *testkit.Sim) (order string) {
				counter := sim.Spawn(newTally())
				var callers sync.WaitGroup
				for number := range 3 {
					callers.Go(func() {
						time.Sleep(time.Second)
						call(sim, counter)
						order += fmt.Sprint(number)
					})
				}
				callers.Wait()
				return order
			}), 6)
		})
	}
}

func TestActorsThatWakeTogetherDrawTheIDsOfFuturesInTurn(t *testing.T) {
	orders(t, func(sim *testkit.Sim) (order string) {
		for number, stop := range []func(actor.Context, *actor.PID) *actor.Future{actor.Context.StopFuture, actor.Context.PoisonFuture} {
			sim.Spawn(on(func(ctx actor.Context, _ *actor.Started) {
				child := ctx.Spawn(silent())
				time.Sleep(time.Second)
				future := stop(ctx, child)
				order += fmt.Sprint(number, future.PID().Id)
			}))
		}
		sim.Advance(time.Minute)
		return order
	})
}
