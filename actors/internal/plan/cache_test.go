package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

func cached(t *testing.T, cache *plan.Cache, steps ...*messages.Step) *plan.Plan {
	spec := &messages.Workflow{Steps: steps}
	before := proto.Clone(spec)
	compiled, err := cache.Compile(spec)
	require.NoError(t, err)
	require.True(t, proto.Equal(before, spec), "compiling changed the workflow")
	return compiled
}

// compiledOnce reports whether two plans share what was compiled for their first steps.
func compiledOnce(a, b *plan.Plan) bool {
	return &a.Steps[0].Candidates[0] == &b.Steps[0].Candidates[0]
}

func TestAFunctionWithAnotherInputIsNotCompiledAgain(t *testing.T) {
	var cache plan.Cache
	first := cached(t, &cache, &messages.Step{Function: "f", Input: "1"})
	second := cached(t, &cache, &messages.Step{Function: "f", Input: strings.Repeat("2", 8<<10)})
	require.True(t, compiledOnce(first, second))
	require.Equal(t, "1", first.Steps[0].Spec.Input)
	require.Len(t, second.Steps[0].Spec.Input, 8<<10)

	larger := cached(t, &cache, &messages.Step{Function: "f", Needs: &messages.Needs{Cpus: new(2.0)}})
	require.EqualValues(t, 2000, larger.Steps[0].Candidates[0].Need.Resources.MilliCpus)

	tooLong := &messages.Step{Function: "f", Input: strings.Repeat("3", messages.MaxPackedValue+1)}
	_, err := cache.Compile(&messages.Workflow{Steps: []*messages.Step{tooLong}})
	require.ErrorContains(t, err, "the input is over the limit")
}

func TestAWorkflowWithItsOwnStartTimeAndMetaIsNotCompiledAgain(t *testing.T) {
	var cache plan.Cache
	compile := func(n int64) *plan.Plan {
		compiled, err := cache.Compile(&messages.Workflow{
			StartAt: &timestamppb.Timestamp{Seconds: n}, Meta: map[string]string{"trace": fmt.Sprint(n)}, Steps: []*messages.Step{{Function: "f"}},
		})
		require.NoError(t, err)
		return compiled
	}
	first, second := compile(1), compile(2)
	require.True(t, compiledOnce(first, second))
	require.EqualValues(t, 2, second.Spec.StartAt.Seconds)
}

func TestACachedStepKeepsNothingOfTheGraphThatItWasIn(t *testing.T) {
	var cache plan.Cache
	list := func() *messages.Step { return &messages.Step{Name: "list", Run: echo} }
	inGraph := cached(t, &cache, list(), &messages.Step{Name: "each", Run: echo, Each: &messages.Each{From: "list"}})
	require.True(t, inGraph.Steps[0].Read)

	step := cached(t, &cache, &messages.Step{Function: "f"}, list()).Steps[1]
	require.Same(t, &inGraph.Steps[0].Candidates[0], &step.Candidates[0])
	require.Equal(t, 1, step.Number)
	require.False(t, step.Read)
	require.Empty(t, step.Children)
	require.Equal(t, compileStep(t, list()).Path, step.Path)
}

func TestTheCacheKeepsOnlySoManySmallSteps(t *testing.T) {
	var cache plan.Cache
	long := func() *messages.Step { return &messages.Step{Shell: strings.Repeat("x", 4<<10)} }
	require.False(t, compiledOnce(cached(t, &cache, long()), cached(t, &cache, long())))

	first := cached(t, &cache, &messages.Step{Function: "f"})
	for i := range 512 {
		cached(t, &cache, &messages.Step{Function: fmt.Sprint("f", i)})
	}
	require.False(t, compiledOnce(first, cached(t, &cache, &messages.Step{Function: "f"})))
}

func TestAPlanDoesNotChangeWithTheWorkflowThatItWasCompiledFrom(t *testing.T) {
	for _, steps := range []int{1, 1000} {
		spec := &messages.Workflow{}
		for i := range steps {
			spec.Steps = append(spec.Steps, &messages.Step{Name: fmt.Sprint(i), Function: "f", Input: "1"})
		}
		compiled, err := new(plan.Cache).Compile(spec)
		require.NoError(t, err)
		spec.Steps[0].Input = "2"
		require.Equal(t, "1", compiled.Steps[0].Spec.Input)
	}
}
