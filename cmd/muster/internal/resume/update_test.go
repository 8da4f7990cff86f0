package resume

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestAWorkflowIsOutdatedUnlessARetryWouldDoTheSame(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Workers(0))
		spec := &messages.Workflow{Steps: []*messages.Step{
			{Name: "fit", Run: []string{"fit"}, Each: &messages.Each{Sources: []*messages.Source{{Values: []string{"a", "b"}}}}},
			{Name: "plot", Run: []string{"plot"}, AfterAny: []string{"fit"}},
		}}
		submitted, err := cluster.Submit(sim.Context(), pool, &messages.SubmitRequest{Workflow: spec})
		require.NoError(sim, err)
		ref := &messages.WorkflowRef{Id: submitted.Id}
		findAfter := func(edit func(*messages.Workflow)) *Earlier {
			given := proto.CloneOf(spec)
			edit(given)
			earlier, err := FindToUpdate(sim.Context(), pool, ref, given)
			require.NoError(sim, err)
			return earlier
		}

		require.False(sim, findAfter(func(*messages.Workflow) {}).Outdated)
		require.True(sim, findAfter(func(w *messages.Workflow) { w.Steps[0].Each.Sources[0].Values[1] = "c" }).Outdated)
		require.True(sim, findAfter(func(w *messages.Workflow) { w.Steps[0].Retries = 1 }).Outdated)
		require.True(sim, findAfter(func(w *messages.Workflow) { w.After = []int64{9} }).Outdated)
		require.False(sim, findAfter(func(w *messages.Workflow) { w.Steps[0].Run[0] = "other" }).Unrelated)
		require.True(sim, findAfter(func(w *messages.Workflow) { w.Steps = []*messages.Step{{Run: []string{"other"}}} }).Unrelated)

		// Once jobs would get another try, the step that is after_any them has to run again too.
		_, err = messages.Call(sim.Context(), pool, &messages.CancelRequest{Workflow: ref})
		require.NoError(sim, err)
		require.True(sim, findAfter(func(*messages.Workflow) {}).Outdated)
	})
}
