package plan

import "slices"

// UseSurvivorsOf notes that the step's jobs use whichever jobs of these ancestors succeeded, and are skipped if none of
// them did. The steps must have been linked.
func (s *Step) UseSurvivorsOf(ancestors ...*Step) {
	s.SurvivorsOf = append(s.SurvivorsOf, ancestors)
	// All the jobs of a parent that has to succeed are survivors, and no retry changes that.
	mayFail := func(ancestor *Step) bool { return !slices.Contains(s.Parents, Edge{Step: ancestor}) }
	if !s.Repeatable && slices.ContainsFunc(ancestors, mayFail) {
		s.markRepeatable()
	}
}

func (s *Step) markRepeatable() {
	for unmarked := []*Step{s}; len(unmarked) > 0; unmarked = unmarked[1:] {
		if step := unmarked[0]; !step.Repeatable {
			step.Repeatable = true
			for _, edge := range step.Children {
				unmarked = append(unmarked, edge.Step)
			}
		}
	}
}

// linkSurvivors notes what a step with gather_any depends on. A command reads one stream, which any success will start.
// A function's argument has a place for each step, so it needs a success in each.
func (s *Step) linkSurvivors() {
	gathered := s.Gather[len(s.Spec.Gather):]
	switch {
	case len(gathered) == 0:
	case s.IsFunction():
		for _, parent := range gathered {
			s.UseSurvivorsOf(parent)
		}
	default:
		s.UseSurvivorsOf(gathered...)
	}
}
