package cluster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// afterDeploy queues an input for one version of a function, and has a version with the input type New run it.
func afterDeploy[New, Old any](t *testing.T, input Old, options ...cluster.Option) (err error) {
	t.Helper()
	before := cluster.Func("f", func(context.Context, Old) (int, error) { return 0, nil }, cluster.Retries(3))
	after := cluster.Func("f", func(context.Context, New) (int, error) { return 0, nil }, options...)
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		w := world{sim, sim.Cluster(testkit.Funcs(after)), sim.Context()}
		future := started(w, before, input)
		_, err = future.Wait(w.ctx)
		require.Len(w, w.firstJob(future.ID()).Attempts, 1)
	})
	return err
}

func TestStrictInputFailsAJobWithAFieldThatIsGone(t *testing.T) {
	type old struct{ Width int }
	type renamed struct{ Pixels int }
	type grown struct{ Width, Height int }
	strict := cluster.StrictInput()
	require.NoError(t, afterDeploy[renamed](t, old{3}))
	require.NoError(t, afterDeploy[grown](t, old{3}, strict))
	require.ErrorContains(t, afterDeploy[renamed](t, old{3}, strict), `the input of f: the value does not fit this version of cluster_test.renamed: json: unknown field "Width"`)
	require.ErrorContains(t, afterDeploy[map[string][]renamed](t, map[string][]old{"a": {{3}}}, strict), `unknown field "Width"`)

	known := &messages.Workflow{Steps: []*messages.Step{{Name: "a"}}}
	require.NoError(t, afterDeploy[*messages.Workflow](t, known, strict))
	const field999 = "\xb8\x3e\x01"
	known.Steps[0].ProtoReflect().SetUnknown([]byte(field999))
	require.NoError(t, afterDeploy[*messages.Workflow](t, known))
	require.ErrorContains(t, afterDeploy[*messages.Workflow](t, known, strict), "unknown field number 999 in (muster.v1.Workflow).steps[0]")
	require.ErrorContains(t, afterDeploy[[]*messages.Step](t, known.Steps, strict), "unknown field number 999")
}

func TestStrictInputIsAnOptionOfFuncAlone(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		double := cluster.Func("double", func(_ context.Context, n int) (int, error) { return 2 * n, nil }, cluster.StrictInput())
		w := world{sim, sim.Cluster(testkit.Funcs(double)), sim.Context()}
		require.Equal(w, 4, resultOf(w, started(w, double, 2)))
		_, err := double.Submit(w.ctx, w, 2, cluster.StrictInput())
		w.refused(err, messages.Refusal_CODE_INVALID, "StrictInput has no effect here; give it to Func")
		_, err = cluster.Iterate("it", cluster.Iteration[int, int, int, int, int]{}, cluster.StrictInput()).Submit(w.ctx, w, 0, []int{1})
		w.refused(err, messages.Refusal_CODE_INVALID, "StrictInput has no effect here")
	})
}
