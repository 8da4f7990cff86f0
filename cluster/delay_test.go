package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestADelayedChildIsAwaitedOrElseCancelledWithItsParent(t *testing.T) {
	parent := cluster.Func("parent", func(ctx context.Context, _ int) (int64, error) {
		never, err := Square.Submit(ctx, cluster.ClientOf(ctx), 2, cluster.Delay(time.Hour))
		if err != nil {
			return 0, err
		}
		soon, err := Square.Submit(ctx, cluster.ClientOf(ctx), 3, cluster.Delay(time.Minute))
		if err != nil {
			return 0, err
		}
		_, err = soon.Wait(ctx)
		return never.ID(), err
	})
	testkit.Explore(t, 3, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Funcs(parent, Square))
		never, err := must(parent.Submit(sim.Context(), pool, 0)).Wait(sim.Context())
		require.NoError(sim, err)
		ended := must(messages.Call(sim.Context(), pool, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: never}}))
		require.Equal(sim, messages.State_STATE_CANCELLED, ended.Status.State)
		require.InDelta(sim, time.Minute, sim.Elapsed(), float64(time.Second))
	})
}

func TestADelayedSubmitIsKnownByItsKeyAfterARestart(t *testing.T) {
	config := cluster.Config{Dir: t.TempDir(), Funcs: []cluster.Handler{Square}}
	submit := func(node *cluster.Node, delay time.Duration) (*cluster.Future[int], error) {
		return Square.Submit(t.Context(), node, 2, cluster.Delay(delay), cluster.Key("reminder"))
	}
	node := must(cluster.Open(t.Context(), config))
	first := must(submit(node, time.Hour))
	require.NoError(t, node.Close())

	node = must(cluster.Open(t.Context(), config))
	defer func() { require.NoError(t, node.Close()) }()
	require.Equal(t, first.ID(), must(submit(node, time.Hour)).ID())
	_, err := submit(node, time.Minute)
	require.ErrorContains(t, err, "start")
}
