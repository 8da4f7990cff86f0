package selection_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/selection"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func compiled(t *testing.T, steps ...*messages.Step) *plan.Plan {
	p, err := plan.Compile(&messages.Workflow{Steps: steps})
	require.NoError(t, err)
	return p
}

func TestOnlyALoneStepNeedsNoName(t *testing.T) {
	a, b := &messages.Step{Name: "a", Shell: "true"}, &messages.Step{Name: "b", Shell: "true"}
	step, err := selection.Step(1, compiled(t, a), &messages.JobSelection{})
	require.NoError(t, err)
	require.Equal(t, "a", step.Name)

	_, err = selection.Step(1, compiled(t, a, b), &messages.JobSelection{})
	require.ErrorContains(t, err, `name the step of these jobs: "a", "b"`)
	_, err = selection.Step(1, compiled(t, a, b), &messages.JobSelection{Step: "c"})
	require.Equal(t, messages.Refusal_CODE_NOT_FOUND, messages.CodeOf(err))
}

func TestRangesMustNameJobsThatCanGoAlone(t *testing.T) {
	three := &messages.Each{Sources: []*messages.Source{{Values: []string{"x", "y", "z"}}}}
	p := compiled(t,
		&messages.Step{Name: "plain", Shell: "echo {}", Each: three},
		&messages.Step{Name: "late", Shell: "echo {}", Each: &messages.Each{From: "plain"}},
		&messages.Step{Name: "gang", Shell: "true", Gang: &messages.Gang{Size: 3}})
	record := &wire.StepRecord{Counts: &messages.Counts{Waiting: 3}}

	jobs, err := selection.Indexes(p.Step("plain"), record, []*messages.IndexRange{{First: 1, Last: 2}, {First: 2, Last: 2}})
	require.NoError(t, err)
	require.EqualValues(t, 2, jobs.Len())

	for _, c := range []struct {
		step        string
		first, last int64
		refusal     string
	}{
		{"plain", 0, 1, "indexes start at 1"},
		{"plain", 2, 1, "ends before it starts"},
		{"plain", 3, 4, "has no job 4"},
		{"late", 1, 1, "has no items yet"},
		{"gang", 1, 2, "run together or not at all"},
	} {
		_, err := selection.Indexes(p.Step(c.step), record, []*messages.IndexRange{{First: c.first, Last: c.last}})
		require.ErrorContains(t, err, c.refusal)
	}
}
