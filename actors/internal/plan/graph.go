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

// relation is one of the ways in which a step names others.
type relation struct {
	// key is its name in a workflow file, and field is where a refusal points.
	key, field string
	names      func(*messages.Step) []string
	// edge is the kind of edge that it makes.
	edge Edge
	// note, if set, keeps the parent in the child's other fields.
	note func(child, parent *Step)
}

// relations go from the strictest to the loosest, because only the first edge to a parent is kept. So a parent that is named
// in after and in after_any must succeed, and one that is followed and named in either must end.
var relations = []relation{
	{"each", "each", namedInFrom, Edge{}, (*Step).noteFrom},
	{"gather", "gather", (*messages.Step).GetGather, Edge{}, (*Step).noteGathered},
	{"after", "after", (*messages.Step).GetAfter, Edge{}, nil},
	{"gather_any", "gather_any", (*messages.Step).GetGatherAny, Edge{Any: true}, (*Step).noteGathered},
	{"after_any", "after_any", (*messages.Step).GetAfterAny, Edge{Any: true}, nil},
	{"follow", "each", namedInFollow, Edge{ByItem: true}, (*Step).noteFollowed},
}

func namedInFollow(spec *messages.Step) []string { return spec.Each.GetFollow() }

func namedInFrom(spec *messages.Step) []string {
	if name := spec.Each.GetFrom(); name != "" {
		return []string{name}
	}
	return nil
}

func (p *Plan) link() error {
	for _, step := range p.Steps {
		for _, r := range relations {
			for _, name := range r.names(step.Spec) {
				parent := p.byName[name]
				if parent == nil {
					return step.invalid(r.field, "%s names %.*q, which is not a step%s", r.key, messages.MaxName, name, p.suggest(name))
				}
				if r.note != nil {
					r.note(step, parent)
				}
				step.addEdge(parent, r.edge)
			}
		}
	}
	return nil
}

func (s *Step) noteFrom(parent *Step) {
	s.From = parent
	parent.Read = true
}

func (s *Step) noteGathered(parent *Step) {
	s.Gather = append(s.Gather, parent)
	parent.Read = true
}

func (s *Step) noteFollowed(parent *Step) {
	if n := len(parent.Followers); n == 0 || parent.Followers[n-1] != s {
		s.Follow = append(s.Follow, parent)
		parent.Followers = append(parent.Followers, s)
	}
}

// addEdge adds an edge of the given kind from the parent, unless there is one already.
func (s *Step) addEdge(parent *Step, kind Edge) {
	if n := len(parent.Children); n > 0 && parent.Children[n-1].Step == s {
		return
	}
	s.Parents = append(s.Parents, Edge{parent, kind.Any, kind.ByItem})
	parent.Children = append(parent.Children, Edge{s, kind.Any, kind.ByItem})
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

// measurePaths sets each step's Path, walking from the last steps to the first, and gives the steps in that order. Any
// step that it cannot reach leads to a cycle, which is an error.
func (p *Plan) measurePaths() ([]*Step, error) {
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
		return ready, nil
	}
	return nil, p.refuseCycle(unmeasured)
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
