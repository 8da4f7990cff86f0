package results

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAStagedSuccessFailsUnlessItsOutputsAreTheJobsOwn(t *testing.T) {
	compiled, err := plan.Compile(&messages.Workflow{Stage: true, Steps: []*messages.Step{{
		Run: []string{"make"}, Outputs: []*messages.Output{{Path: "{}.out"}},
		Each: &messages.Each{Sources: []*messages.Source{{Values: []string{"a", "b"}}}},
	}}})
	require.NoError(t, err)
	result := &wire.Result{
		Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Outputs: []*messages.StagedFile{{Path: "a.out", Hash: make([]byte, len(wire.Hash{}))}},
	}
	check := func(index int64) *wire.Result {
		step := compiled.Steps[0]
		return CheckFiles(step, index, result, func() ([]string, error) { return step.Item(index, nil) })
	}
	require.Same(t, result, check(1))
	require.Equal(t, messages.Outcome_OUTCOME_FAILED, check(2).Outcome)
	require.Contains(t, check(2).Error, `"b.out" is missing`)
}
