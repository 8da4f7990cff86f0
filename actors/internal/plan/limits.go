package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/messages"
)

// shortestWindow is the least span of a rate. Starts cannot be dated more closely.
const shortestWindow = time.Millisecond

// IsLimited reports whether the step has a limit or a rate.
func (s *Step) IsLimited() bool { return len(s.Spec.Limits)+len(s.Spec.Rates) > 0 }

// IsLimited reports whether one of the steps has a limit or a rate.
func (p *Plan) IsLimited() bool { return slices.ContainsFunc(p.Steps, (*Step).IsLimited) }

// checkLimits is no part of compiling a step, so that a [Cache] can take steps that differ only in their keys for the same.
func (p *Plan) checkLimits() error {
	if !p.IsLimited() {
		return nil
	}
	type use struct {
		rule limits.Rule
		step *Step
	}
	latest := map[limits.Key]use{}
	for _, s := range p.Steps {
		if most := max(len(s.Spec.Limits), len(s.Spec.Rates)); most > messages.MaxLimits {
			return s.invalid("", "it has %d limits and %d rates; a step may have %d of each", len(s.Spec.Limits), len(s.Spec.Rates), messages.MaxLimits)
		}
		for _, rule := range limits.RulesOf(s.Spec, 0) {
			if err := s.checkRule(rule); err != nil {
				return err
			}
			switch earlier, known := latest[rule.Key]; {
			case earlier.step == s:
				return s.invalid(rule.Kind()+"s", "it has the %s %q twice; a key has one %[1]s, so give the second a key of its own", rule.Kind(), rule.Name)
			case known && earlier.rule != rule:
				return s.invalid(rule.Kind()+"s", "the %s %q is %s here and %s in step %q; give both the same, or keys of their own",
					rule.Kind(), rule.Name, rule.Amount(), earlier.rule.Amount(), earlier.step.Name)
			}
			latest[rule.Key] = use{rule, s}
		}
	}
	return nil
}

func (s *Step) checkRule(rule limits.Rule) error {
	var fault string
	switch nameErr := CheckName(rule.Name); {
	case s.IsGang():
		fault = fmt.Sprintf("a gang starts and recovers as a whole, so it takes no %s", rule.Kind())
	case rule.Name == "":
		fault = fmt.Sprintf("a %s needs a key, which names what its jobs share", rule.Kind())
	case nameErr != nil:
		fault = fmt.Sprintf("the key of a %s %v", rule.Kind(), nameErr)
	case rule.Count < 1:
		fault = fmt.Sprintf("the %s %q allows %d jobs; it must allow at least 1", rule.Kind(), rule.Name, rule.Count)
	case rule.Rate && (rule.Per < shortestWindow || rule.Per > maxDuration):
		fault = fmt.Sprintf("the rate %q is per %s; that must be from a millisecond to ten years", rule.Name, rule.Per)
	default:
		return nil
	}
	return s.invalid(rule.Kind()+"s", "%s", fault)
}
