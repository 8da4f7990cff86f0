package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/muster/muster/messages"
)

// unestimated is the duration assumed for a step with no estimate. If no step has one, paths are in effect measured in
// steps.
const unestimated = time.Second

func (p *Plan) link() error {
	for _, step := range p.Steps {
		spec := step.Spec
		var from []string
		if name := spec.Each.GetFrom(); name != "" {
			from = []string{name}
		}
		// after_any comes last because only the first edge to a parent is kept. A parent that is also named in another
		// list must then succeed.
		lists := []struct {
			field string
			names []string
		}{{"each", from}, {"gather", spec.Gather}, {"after", spec.After}, {"after_any", spec.AfterAny}}
		for _, list := range lists {
			for _, name := range list.names {
				parent := p.byName[name]
				if parent == nil {
					return step.invalid(list.field, "%s names %.*q, which is not a step%s", list.field, messages.MaxName, name, p.suggest(name))
				}
				step.follow(parent, list.field)
			}
		}
	}
	return nil
}

func (s *Step) follow(parent *Step, field string) {
	switch field {
	case "each":
		s.From, parent.Read = parent, true
	case "gather":
		s.Gather, parent.Read = append(s.Gather, parent), true
	}
	if n := len(parent.Children); n > 0 && parent.Children[n-1].Step == s {
		return
	}
	s.Parents = append(s.Parents, Edge{parent, field == "after_any"})
	parent.Children = append(parent.Children, Edge{s, field == "after_any"})
}

func (p *Plan) suggest(name string) string {
	// Comparing two names takes quadratic time, so long names get no suggestion.
	const longest = 64
	for _, step := range p.Steps {
		if max(len(name), len(step.Name)) <= longest &&
			levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(step.Name)) <= min(2, len(name)/3) {
			return fmt.Sprintf("; did you mean %q?", step.Name)
		}
	}
	return ""
}

// measurePaths sets each step's Path, walking from the last steps to the first. Any step that it cannot reach leads to
// a cycle, which is an error.
func (p *Plan) measurePaths() error {
	unmeasured := make([]int, len(p.Steps))
	var ready []*Step
	for _, step := range p.Steps {
		unmeasured[step.Number] = len(step.Children)
		if len(step.Children) == 0 {
			ready = append(ready, step)
		}
	}
	for i := 0; i < len(ready); i++ {
		step, own := ready[i], unestimated
		if step.Spec.Estimate != nil {
			own = step.Spec.Estimate.AsDuration()
		}
		step.Path = min(step.Path, math.MaxInt64-own) + own
		for _, edge := range step.Parents {
			parent := edge.Step
			parent.Path = max(parent.Path, step.Path)
			unmeasured[parent.Number]--
			if unmeasured[parent.Number] == 0 {
				ready = append(ready, parent)
			}
		}
	}
	if len(ready) == len(p.Steps) {
		return nil
	}
	return p.refuseCycle(unmeasured)
}

func (p *Plan) refuseCycle(unmeasured []int) error {
	step := p.Steps[slices.IndexFunc(unmeasured, func(n int) bool { return n > 0 })]
	var names []string
	seen := map[*Step]int{}
	for seen[step] == 0 {
		names = append(names, step.Name)
		seen[step] = len(names)
		step = step.Children[slices.IndexFunc(step.Children, func(e Edge) bool { return unmeasured[e.Step.Number] > 0 })].Step
	}
	names = append(names[seen[step]-1:], step.Name)
	const shown = 20
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("(%d more)", len(names)-shown-1), step.Name)
	}
	return step.invalid("after", "the steps form a cycle, each waiting for the one before it: %s", strings.Join(names, " -> "))
}
