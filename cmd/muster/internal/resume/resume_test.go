package resume

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestALargeListIsComparedByItsDigestEvenWhereTheStepUsesAFeature(t *testing.T) {
	over := func(last string) *messages.Workflow {
		var items []string
		for i := range 300 {
			items = append(items, strconv.Itoa(i)+string(make([]byte, 1000)))
		}
		each := &messages.Each{Sources: []*messages.Source{{Values: append(items, last)}}}
		return &messages.Workflow{Steps: []*messages.Step{{Bash: "true", Each: each}}}
	}
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Workers(0))
		submitted, err := cluster.Submit(sim.Context(), pool, &messages.SubmitRequest{Workflow: over("a")})
		require.NoError(sim, err)
		ref := &messages.WorkflowRef{Id: submitted.Id}

		earlier, err := Find(sim.Context(), pool, ref, over("a"))
		require.NoError(sim, err)
		require.Equal(sim, submitted.Id, earlier.Status.Id)
		_, err = Find(sim.Context(), pool, ref, over("b"))
		require.ErrorContains(sim, err, "both lists have 301 items, but not the same ones")
	})
}
