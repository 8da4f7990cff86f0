package carryover

import "github.com/muster/muster/actors/internal/plan"

// searchedEdges bounds the search above a step's parents, so that the time for a deep graph is not quadratic. A step that
// waited for another only from further away runs again.
const searchedEdges = 256

// wait says that a step waits for another, directly or not.
type wait struct {
	step *plan.Step
	// whole says that it waits for all of the step's jobs, and not only for those with its own items.
	whole bool
}

// waitsForMore reports whether the later step waits for something that the earlier one did not wait for. The earlier jobs
// may then have run too soon, even if all that is above them is kept. counterparts is by the steps' numbers in the update.
func waitsForMore(earlier, later *plan.Step, counterparts []*plan.Step) bool {
	unmet := map[wait]bool{}
	for _, edge := range later.Parents {
		unmet[wait{counterparts[edge.Step.Number], !edge.ByItem}] = true
	}
	queue := []wait{{step: earlier}}
	seen := map[wait]bool{}
	budget := len(earlier.Parents) + searchedEdges
	for ; len(queue) > 0 && len(unmet) > 0; queue = queue[1:] {
		parents := queue[0].step.Parents
		parents = parents[:min(len(parents), budget)]
		budget -= len(parents)
		for _, edge := range parents {
			above := wait{edge.Step, queue[0].whole || !edge.ByItem}
			delete(unmet, above)
			delete(unmet, wait{step: edge.Step})
			if !seen[above] {
				seen[above] = true
				queue = append(queue, above)
			}
		}
	}
	return len(unmet) > 0
}
