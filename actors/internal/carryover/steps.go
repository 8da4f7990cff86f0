package carryover

import (
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/plan"
)

// pair is a step of the update, and the earlier step whose jobs it may keep.
type pair struct {
	// earlier is nil if no job of the step can be kept, whatever it runs.
	earlier, later *plan.Step
}

// pairSteps lists the steps of an update so that each comes after its parents.
//
// Jobs are compared only within a pair, because one command may do different things at two places of a graph, as "make"
// does before and after a patch. A step is paired with the one of its name. If there is none, it may have been renamed, and
// is paired with a step whose name is gone and which had the same commands and the same parents.
func pairSteps(earlier, later *plan.Plan) []pair {
	gone := map[string][]*plan.Step{}
	for _, step := range earlier.Steps {
		if later.Step(step.Name) == nil {
			key := outline(step, func(parent *plan.Step) *plan.Step { return parent })
			gone[key] = append(gone[key], step)
		}
	}
	counterparts := make([]*plan.Step, len(later.Steps))
	nearFiles := atOrBelowOutputs(earlier)
	pairs := make([]pair, 0, len(later.Steps))
	for _, step := range parentsFirst(later) {
		was := earlier.Step(step.Name)
		if was == nil {
			key := outline(step, func(parent *plan.Step) *plan.Step { return counterparts[parent.Number] })
			if found := gone[key]; len(found) > 0 {
				was = found[0]
				gone[key] = found[1:]
			}
		}
		counterparts[step.Number] = was
		if was != nil && (nearFiles[was.Number] || !mayKeep(was, step) || waitsForMore(was, step, counterparts)) {
			was = nil
		}
		pairs = append(pairs, pair{earlier: was, later: step})
	}
	return pairs
}

// mayKeep reports whether a success of the earlier step is all that the later one asks for.
func mayKeep(earlier, later *plan.Step) bool {
	resultWasDropped := later.Read && !earlier.Read && !earlier.IsFunction()
	return !resultWasDropped && !later.Spec.Rerun && len(later.Spec.Outputs) == 0
}

// outline describes a step by its commands as typed, and by the earlier steps that stand for its parents.
func outline(step *plan.Step, counterpart func(parent *plan.Step) *plan.Step) string {
	var parents []int
	for _, edge := range step.Parents {
		number := -1
		if was := counterpart(edge.Step); was != nil {
			number = was.Number
		}
		parents = append(parents, number)
	}
	slices.Sort(parents)
	var commands [][]string
	for _, candidate := range step.Candidates {
		commands = append(commands, candidate.Typed)
	}
	return fmt.Sprintf("%q %q %d", step.Spec.Function, commands, parents)
}

// atOrBelowOutputs says, by step number, which steps have outputs or an ancestor with outputs. What their jobs ran on is
// known only from the files.
func atOrBelowOutputs(p *plan.Plan) []bool {
	found := make([]bool, len(p.Steps))
	for _, step := range parentsFirst(p) {
		below := slices.ContainsFunc(step.Parents, func(edge plan.Edge) bool { return found[edge.Step.Number] })
		found[step.Number] = below || len(step.Spec.Outputs) > 0
	}
	return found
}

func parentsFirst(p *plan.Plan) []*plan.Step {
	order := make([]*plan.Step, 0, len(p.Steps))
	unlisted := make([]int, len(p.Steps))
	for _, step := range p.Steps {
		unlisted[step.Number] = len(step.Parents)
		if len(step.Parents) == 0 {
			order = append(order, step)
		}
	}
	for i := 0; i < len(order); i++ {
		for _, edge := range order[i].Children {
			unlisted[edge.Step.Number]--
			if unlisted[edge.Step.Number] == 0 {
				order = append(order, edge.Step)
			}
		}
	}
	return order
}
