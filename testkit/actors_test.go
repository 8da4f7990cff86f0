package testkit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// tree has two children to a depth. Each leaf says its name when it has been idle for a minute.
func tree(depth int, name string, to *actor.PID) *actor.Props {
	return actor.PropsFromFunc(func(ctx actor.Context) {
		switch ctx.Message().(type) {
		case *actor.Started:
			if depth == 0 {
				ctx.SetReceiveTimeout(time.Minute)
				return
			}
			ctx.Spawn(tree(depth-1, name+"l", to))
			_, _ = ctx.SpawnNamed(tree(depth-1, name+"r", to), "right")
		case *actor.ReceiveTimeout:
			ctx.Send(to, name)
		}
	})
}

func TestDescendantsRunInVirtualTimeInAnOrderThatTheSeedDecides(t *testing.T) {
	order := func(seed uint64) (names string) {
		require.NoError(t, testkit.Run(seed, func(sim *testkit.Sim) {
			probe := testkit.NewProbe[string](sim)
			top := sim.Spawn(tree(2, " ", probe.PID()))
			probe.ExpectSilence(time.Minute - 1)
			for range 4 {
				names += probe.Expect()
			}
			require.Equal(sim, time.Minute, sim.Elapsed())
			probe.ExpectSilence(time.Hour)
			sim.Stop(top)
			probe.ExpectTerminated(top)
		}))
		return names
	}
	orders := map[string]bool{}
	for seed := range uint64(8) {
		require.Equal(t, order(seed), order(seed))
		orders[order(seed)] = true
	}
	require.Greater(t, len(orders), 1)
}

// tally adds up numbers, answers with the sum, and panics at a negative one.
type tally struct{ sum int }

func (t *tally) Receive(ctx actor.Context) {
	if n, is := ctx.Message().(int); is {
		t.sum += n
		if n < 0 {
			panic("negative")
		}
		ctx.Respond(t.sum)
	}
}

func newTally() *actor.Props { return actor.PropsFromProducer(func() actor.Actor { return &tally{} }) }

func supervised(sim *testkit.Sim, strategy actor.SupervisorStrategy) (child *actor.PID) {
	sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if _, started := ctx.Message().(*actor.Started); started {
			child = ctx.Spawn(newTally())
		}
	}, actor.WithSupervisor(strategy)))
	sim.Settle()
	return child
}

func TestSupervisionCountsRestartsInVirtualTime(t *testing.T) {
	testkit.Explore(t, 20, func(sim *testkit.Sim) {
		child, probe := supervised(sim, sim.OneForOne(1, time.Minute)), testkit.NewProbe[int](sim)
		for range 3 {
			sim.Advance(2 * time.Minute)
			probe.Request(child, -1)
			probe.Request(child, 5)
			require.Equal(sim, 5, probe.Expect())
		}
		probe.Request(child, -1)
		probe.ExpectTerminated(child)
	})
}

func TestAResumedActorKeepsItsState(t *testing.T) {
	testkit.Explore(t, 20, func(sim *testkit.Sim) {
		child := supervised(sim, actor.NewOneForOneStrategy(0, 0, func(any) actor.Directive { return actor.ResumeDirective }))
		probe := testkit.NewProbe[int](sim)
		probe.Request(child, -1)
		probe.Request(child, 5)
		require.Equal(sim, 4, probe.Expect())
	})
}

func TestStepDeliversOneMessage(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		counter := &tally{}
		pid := sim.Spawn(actor.PropsFromProducer(func() actor.Actor { return counter }))
		sim.Settle()
		sim.Send(pid, 1)
		sim.Send(pid, 2)
		require.True(sim, sim.Step())
		require.Equal(sim, 1, counter.sum)
	})
}

func TestAProbeSaysWhatWentWrong(t *testing.T) {
	for words, expect := range map[string]func(*testkit.Probe[string], *actor.PID){
		"expected a string and got the int 1":       func(p *testkit.Probe[string], _ *actor.PID) { p.Expect() },
		"expected silence for 1s and got the int 1": func(p *testkit.Probe[string], _ *actor.PID) { p.ExpectSilence(time.Second) },
		"stuck waiting for an actor to stop":        (*testkit.Probe[string]).ExpectTerminated,
	} {
		require.ErrorContains(t, testkit.Run(1, func(sim *testkit.Sim) {
			probe, pid := testkit.NewProbe[string](sim), sim.Spawn(newTally())
			probe.Request(pid, 1)
			expect(probe, pid)
		}), words)
	}
	require.ErrorContains(t, testkit.Run(1, func(sim *testkit.Sim) { testkit.NewProbe[int](sim).Expect() }), "stuck waiting for a int at a probe")
}

func TestAnActorThatWaitsInACallGetsNoOtherMessageMeanwhile(t *testing.T) {
	testkit.Explore(t, 20, func(sim *testkit.Sim) {
		pool, probe := sim.Cluster(), testkit.NewProbe[string](sim)
		pid := sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			switch message := ctx.Message().(type) {
			case *actor.Started:
				future, err := Square.Submit(sim.Context(), pool, 2)
				require.NoError(sim, err)
				_, err = pool.SubscribeCancellation(future.ID(), ctx.Self())
				require.NoError(sim, err)
				require.NoError(sim, future.Cancel(sim.Context(), "cancelled"))
				ctx.Send(probe.PID(), "started")
			case string:
				ctx.Send(probe.PID(), message)
			case *messages.Cancelled:
				ctx.Send(probe.PID(), message.Reason)
			}
		}))
		sim.Send(pid, "next")
		require.Equal(sim, "[started next cancelled]", fmt.Sprint([]string{probe.Expect(), probe.Expect(), probe.Expect()}))
	})
}
