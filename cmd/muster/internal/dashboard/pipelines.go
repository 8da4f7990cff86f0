package dashboard

import (
	"cmp"
	"slices"

	"github.com/muster/muster/messages"
)

// findPipelines groups the steps, by their positions, that follow each other and so have a job with the same index for each
// item. Within a group, a step comes after those that it follows.
func findPipelines(steps []*messages.Step, positions map[string]int) (pipelines [][]int) {
	followed, neighbours := make([][]int, len(steps)), make([][]int, len(steps))
	for i, step := range steps {
		for _, name := range step.Each.GetFollow() {
			if other, found := positions[name]; found && max(1, steps[other].ItemsPerJob) == max(1, step.ItemsPerJob) {
				followed[i] = append(followed[i], other)
				neighbours[i] = append(neighbours[i], other)
				neighbours[other] = append(neighbours[other], i)
			}
		}
	}
	// Depths start at 1, so that zero means not yet known.
	depths := make([]int, len(steps))
	var depth func(step int) int
	depth = func(step int) int {
		if depths[step] == 0 {
			depths[step] = 1
			for _, parent := range followed[step] {
				depths[step] = max(depths[step], depth(parent)+1)
			}
		}
		return depths[step]
	}
	grouped := make([]bool, len(steps))
	for first := range steps {
		if grouped[first] || len(neighbours[first]) == 0 {
			continue
		}
		grouped[first] = true
		group := []int{first}
		for i := 0; i < len(group); i++ {
			for _, step := range neighbours[group[i]] {
				if !grouped[step] {
					grouped[step] = true
					group = append(group, step)
				}
			}
		}
		slices.SortFunc(group, func(a, b int) int { return cmp.Or(depth(a)-depth(b), a-b) })
		pipelines = append(pipelines, group)
	}
	return pipelines
}
