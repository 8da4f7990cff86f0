package graph_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/cmd/muster/internal/dashboard/graph"
)

func TestChildrenFollowTheOrderOfTheirParents(t *testing.T) {
	layout := graph.Arrange([][]int{{}, {}, {1}, {0, 0}}, make([]int, 4))
	require.Equal(t, []graph.Box{
		{Steps: []int{0}}, {Steps: []int{1}, Row: 1}, {Steps: []int{3}, Column: 1}, {Steps: []int{2}, Column: 1, Row: 1},
	}, layout.Boxes)
	require.ElementsMatch(t, [][2]int{{0, 2}, {1, 3}}, layout.Edges)
}

func TestAnyGraphFitsTheGridWithItsUrgentStepInSight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, reach := rapid.IntRange(1, 300).Draw(t, "steps"), rapid.IntRange(1, 300).Draw(t, "reach")
		parents, urgency := make([][]int, count), make([]int, count)
		for step := 1; step < count; step++ {
			parents[step] = rapid.SliceOfN(rapid.IntRange(max(0, step-reach), step-1), 0, 3).Draw(t, "parents")
		}
		urgent := rapid.IntRange(0, count-1).Draw(t, "urgent")
		urgency[urgent] = 1

		layout := graph.Arrange(parents, urgency)
		var steps []int
		taken := map[[2]int]bool{}
		for _, box := range layout.Boxes {
			cell := [2]int{box.Column, box.Row}
			require.True(t, box.Column < graph.MaxColumns && box.Row < graph.MaxRows && !taken[cell], "%+v", box)
			require.True(t, len(box.Steps) == 1 || !slices.Contains(box.Steps, urgent))
			taken[cell], steps = true, append(steps, box.Steps...)
		}
		require.Len(t, steps, count)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(steps))), count)
		for _, edge := range layout.Edges {
			require.Less(t, layout.Boxes[edge[0]].Column, layout.Boxes[edge[1]].Column)
		}
	})
}
