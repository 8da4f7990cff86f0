package plan_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// drawLink makes child wait for parent, in one of the four ways.
func drawLink(t *rapid.T, parent, child *messages.Step) {
	way := rapid.SampledFrom([]string{"after", "after_any", "gather", "from"}).Draw(t, "way")
	switch {
	case way == "after_any":
		child.AfterAny = append(child.AfterAny, parent.Name)
	case way == "gather":
		child.Gather = append(child.Gather, parent.Name)
	case way == "from" && child.Each == nil:
		child.Each = &messages.Each{From: parent.Name}
	default:
		child.After = append(child.After, parent.Name)
	}
}

// drawGraph gives steps that wait only for earlier ones, some of them more than once.
func drawGraph(t *rapid.T) []*messages.Step {
	steps := make([]*messages.Step, rapid.IntRange(1, 9).Draw(t, "steps"))
	for i := range steps {
		steps[i] = &messages.Step{Name: fmt.Sprint("s", i), Run: echo}
		if rapid.Bool().Draw(t, "estimated") {
			steps[i].Estimate = durationpb.New(time.Duration(rapid.IntRange(0, 9).Draw(t, "estimate")) * time.Second)
		}
		for range rapid.IntRange(0, min(2*i, 4)).Draw(t, "parents") {
			drawLink(t, rapid.SampledFrom(steps[:i]).Draw(t, "parent"), steps[i])
		}
	}
	return steps
}

func reads(child *messages.Step, parent string) bool {
	return child.Each.GetFrom() == parent || slices.Contains(child.Gather, parent)
}

func needsSuccess(child *messages.Step, parent string) bool {
	return reads(child, parent) || slices.Contains(child.After, parent)
}

func waitsFor(child *messages.Step, parent string) bool {
	return needsSuccess(child, parent) || slices.Contains(child.AfterAny, parent)
}

func TestEachDependencyIsOneEdgeInBothDirections(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := compile(t, rapid.Permutation(drawGraph(t)).Draw(t, "order")...)
		var want, byParents, byChildren []string
		edge := func(parent, child *plan.Step, anyEnd bool) string {
			return fmt.Sprint(parent.Name, " ", child.Name, " ", anyEnd)
		}
		for number, step := range p.Steps {
			require.Equal(t, number, step.Number)
			read := false
			for _, child := range p.Steps {
				read = read || reads(child.Spec, step.Name)
				if waitsFor(child.Spec, step.Name) {
					want = append(want, edge(step, child, !needsSuccess(child.Spec, step.Name)))
				}
			}
			require.Equal(t, read, step.Read)
			require.Same(t, p.Step(step.Spec.Each.GetFrom()), step.From)
			require.Len(t, step.Gather, len(step.Spec.Gather))
			for i, parent := range step.Gather {
				require.Equal(t, step.Spec.Gather[i], parent.Name)
			}
			for _, e := range step.Parents {
				byParents = append(byParents, edge(e.Step, step, e.Any))
			}
			for _, e := range step.Children {
				byChildren = append(byChildren, edge(step, e.Step, e.Any))
			}
		}
		require.ElementsMatch(t, want, byParents)
		require.ElementsMatch(t, want, byChildren)
	})
}

func TestAPathIsTheLongestChainFromAStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.Permutation(drawGraph(t)).Draw(t, "order")
		var longest func(*messages.Step) time.Duration
		longest = func(step *messages.Step) (rest time.Duration) {
			for _, child := range steps {
				if waitsFor(child, step.Name) {
					rest = max(rest, longest(child))
				}
			}
			if step.Estimate == nil {
				return rest + time.Second
			}
			return rest + step.Estimate.AsDuration()
		}
		for _, step := range compile(t, steps...).Steps {
			require.Equal(t, longest(step.Spec), step.Path, step.Name)
		}
	})
}

func TestACycleIsAlwaysRefusedAndSpelledOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := drawGraph(t)
		ring := rapid.Permutation(steps).Draw(t, "ring")[:rapid.IntRange(1, len(steps)).Draw(t, "length")]
		for i, step := range ring {
			drawLink(t, step, ring[(i+1)%len(ring)])
		}
		steps = rapid.Permutation(steps).Draw(t, "order")

		refusal := refusalOf(t, &messages.Workflow{Steps: steps})
		require.Contains(t, refusal.Message, "cycle")
		names := strings.Split(refusal.Message[strings.LastIndex(refusal.Message, ": ")+2:], " -> ")
		require.Greater(t, len(names), 1)
		require.Equal(t, names[0], names[len(names)-1])
		require.Equal(t, names[0], steps[refusal.Step-1].Name)
		for i, name := range names[1:] {
			child := steps[slices.IndexFunc(steps, func(s *messages.Step) bool { return s.Name == name })]
			require.True(t, waitsFor(child, names[i]), refusal.Message)
		}
	})
}

func chain(length int, estimate time.Duration) []*messages.Step {
	steps := make([]*messages.Step, length)
	for i := range steps {
		steps[i] = &messages.Step{Name: fmt.Sprint("s", i), Run: echo, Estimate: durationpb.New(estimate)}
		if i > 0 {
			steps[i].After = []string{steps[i-1].Name}
		}
	}
	return steps
}

func TestAPathOfCenturiesDoesNotOverflow(t *testing.T) {
	require.EqualValues(t, int64(math.MaxInt64), compile(t, chain(40, 9*365*24*time.Hour)...).Steps[0].Path)
}

func TestALongCycleIsShownInPart(t *testing.T) {
	steps := chain(100, 0)
	steps[0].After = []string{"s99"}
	require.Contains(t, refusalOf(t, &messages.Workflow{Steps: steps}).Message, "s18 -> s19 -> (80 more) -> s0")
}
