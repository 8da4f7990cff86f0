package claims

import "github.com/muster/muster/actors/internal/plan"

// maxEdges bounds the edges that are walked for one workflow, which could otherwise be the square of its steps.
const maxEdges = 10_000_000

// order tells which steps come before others. It remembers what it has found for the step that was last asked about.
type order struct {
	step      *plan.Step
	ancestors map[*plan.Step]bool
	// unwalked holds the ancestors whose own parents have not been looked at.
	unwalked []*plan.Step
	edges    int
}

// isAfter reports whether step waits for another, directly or not. Past its bound it gives the benefit of the doubt.
func (o *order) isAfter(step, other *plan.Step) bool {
	if o.step != step {
		o.step = step
		o.ancestors = map[*plan.Step]bool{}
		o.unwalked = []*plan.Step{step}
	}
	for ; !o.ancestors[other] && len(o.unwalked) > 0; o.unwalked = o.unwalked[1:] {
		if o.edges > maxEdges {
			return true
		}
		for _, edge := range o.unwalked[0].Parents {
			o.edges++
			if !o.ancestors[edge.Step] {
				o.ancestors[edge.Step] = true
				o.unwalked = append(o.unwalked, edge.Step)
			}
		}
	}
	return o.ancestors[other]
}
