// Package graph places a workflow's steps on a grid of bounded size, each to the right of those that it waits for.
package graph

import (
	"cmp"
	"slices"
)

// Past these limits, steps are folded into shared boxes.
const (
	MaxColumns = 12
	MaxRows    = 6
)

// Layout is a graph on a grid.
type Layout struct {
	Boxes []Box
	// Edges lead from one box to another, by their positions in Boxes.
	Edges [][2]int
}

// Box is one step, or several that did not fit.
type Box struct {
	Steps       []int
	Column, Row int
}

// Arrange lays out the steps 0 to n-1, given the parents of each, which must form no cycle. Where it has to fold, it keeps
// the steps of the highest urgency in sight.
func Arrange(parents [][]int, urgency []int) Layout {
	if len(parents) == 0 {
		return Layout{}
	}
	var columns [][]Box
	layers := layer(parents)
	from, to := window(layers, urgency)
	if from > 0 {
		columns = append(columns, []Box{{Steps: slices.Concat(layers[:from]...)}})
	}
	for _, steps := range layers[from:to] {
		columns = append(columns, fold(steps, urgency))
	}
	if to < len(layers) {
		columns = append(columns, []Box{{Steps: slices.Concat(layers[to:]...)}})
	}
	return place(columns, parents)
}

// layer groups the steps by the length of the longest path that leads to them.
func layer(parents [][]int) [][]int {
	depths := make([]int, len(parents)) // Depths start at 1, so that zero means not yet known.
	var depth func(step int) int
	depth = func(step int) int {
		if depths[step] == 0 {
			depths[step] = 1
			for _, parent := range parents[step] {
				depths[step] = max(depths[step], depth(parent)+1)
			}
		}
		return depths[step]
	}
	var layers [][]int
	for step := range parents {
		for len(layers) < depth(step) {
			layers = append(layers, nil)
		}
		layers[depths[step]-1] = append(layers[depths[step]-1], step)
	}
	return layers
}

// window picks the layers that get a column each. They start just before the first that holds the highest urgency.
func window(layers [][]int, urgency []int) (from, to int) {
	if len(layers) <= MaxColumns {
		return 0, len(layers)
	}
	highest := slices.Max(urgency)
	focus := slices.IndexFunc(layers, func(steps []int) bool {
		return slices.ContainsFunc(steps, func(step int) bool { return urgency[step] == highest })
	})
	const shown = MaxColumns - 2
	from = min(max(focus-1, 0), len(layers)-shown)
	return from, from + shown
}

func fold(steps []int, urgency []int) []Box {
	var rest []int
	if len(steps) > MaxRows {
		slices.SortStableFunc(steps, func(a, b int) int { return urgency[b] - urgency[a] })
		steps, rest = steps[:MaxRows-1], steps[MaxRows-1:]
		slices.Sort(steps)
	}
	boxes := make([]Box, len(steps))
	for i, step := range steps {
		boxes[i].Steps = []int{step}
	}
	if rest != nil {
		boxes = append(boxes, Box{Steps: rest})
	}
	return boxes
}

// place orders each column by the mean row of its boxes' parents, which undoes most crossings, and centres it.
func place(columns [][]Box, parents [][]int) Layout {
	var layout Layout
	boxOf := make([]int, len(parents))
	height := len(slices.MaxFunc(columns, func(a, b []Box) int { return len(a) - len(b) }))
	pull := func(box Box) float64 {
		if len(box.Steps) > 1 {
			return MaxRows
		}
		sum := 0
		for _, parent := range parents[box.Steps[0]] {
			sum += layout.Boxes[boxOf[parent]].Row
		}
		return float64(sum) / float64(max(1, len(parents[box.Steps[0]])))
	}
	for column, boxes := range columns {
		slices.SortStableFunc(boxes, func(a, b Box) int { return cmp.Compare(pull(a), pull(b)) })
		for i, box := range boxes {
			box.Column, box.Row = column, (height-len(boxes))/2+i
			for _, step := range box.Steps {
				boxOf[step] = len(layout.Boxes)
			}
			layout.Boxes = append(layout.Boxes, box)
		}
	}
	drawn := map[[2]int]bool{}
	for step := range parents {
		for _, parent := range parents[step] {
			if edge := [2]int{boxOf[parent], boxOf[step]}; edge[0] != edge[1] && !drawn[edge] {
				drawn[edge], layout.Edges = true, append(layout.Edges, edge)
			}
		}
	}
	return layout
}
