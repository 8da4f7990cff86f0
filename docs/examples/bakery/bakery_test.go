package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

const receipt = "roll is ready\nrye is off: the customer called\n"

func TestOnARealNode(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(context.Background(), &out))
	require.Equal(t, receipt, out.String())
}

func TestUnderChaos(t *testing.T) {
	testkit.Check(t, 100, func(sim *testkit.Sim) {
		sim.FailOnPanic()
		pool := sim.Cluster(testkit.Workers(2), testkit.Funcs(bake))
		pool.Chaos(time.Second)
		var out strings.Builder
		require.NoError(sim, shop(sim.System().Root, counterProps(sim.Context(), pool), &out))
		require.Equal(sim, receipt, out.String())
	})
}

// flaky refuses its first subscription.
type flaky struct {
	*testkit.Pool
	refused bool
}

func (f *flaky) SubscribeCancellation(workflow int64, subscriber *actor.PID) (func(), error) {
	if !f.refused {
		f.refused = true
		return nil, errors.New("not now")
	}
	return f.Pool.SubscribeCancellation(workflow, subscriber)
}

func TestARestartedClerkFindsItsJob(t *testing.T) {
	testkit.Check(t, 20, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Funcs(bake))
		customer := testkit.NewProbe[string](sim)
		customer.Request(sim.Spawn(counterProps(sim.Context(), &flaky{Pool: pool})), order{"rye", 10 * time.Minute})
		customer.ExpectSilence(10 * time.Minute)
		require.Equal(sim, "rye is ready", customer.Expect())
		list, err := messages.Call(sim.Context(), pool, &messages.ListWorkflowsRequest{})
		require.NoError(sim, err)
		require.Len(sim, list.Workflows, 1)
	})
}
