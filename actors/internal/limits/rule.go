package limits

import (
	"fmt"
	"time"

	"github.com/muster/muster/messages"
)

// Key names a limit or a rate. A limit and a rate of one name have nothing to do with each other.
type Key struct {
	Name string
	Rate bool
}

// Kind is the word for what the key names.
func (k Key) Kind() string {
	if k.Rate {
		return "rate"
	}
	return "limit"
}

// Rule allows Count jobs at once or, for a rate, Count starts in any span of Per.
type Rule struct {
	Key
	Count int
	Per   time.Duration
	// SetBy is the workflow that was submitted with the rule. Of two rules for a key, that of the later workflow applies.
	SetBy int64
}

// Amount says what the rule allows, for people to read.
func (r Rule) Amount() string {
	if r.Rate {
		return fmt.Sprintf("%d in %s", r.Count, r.Per)
	}
	return fmt.Sprintf("%d at once", r.Count)
}

// RulesOf lists the limits and rates of a step of this workflow.
func RulesOf(step *messages.Step, workflow int64) (rules []Rule) {
	for _, limit := range step.GetLimits() {
		rules = append(rules, Rule{Key{limit.GetKey(), false}, int(limit.GetCount()), 0, workflow})
	}
	for _, rate := range step.GetRates() {
		rules = append(rules, Rule{Key{rate.GetKey(), true}, int(rate.GetCount()), rate.GetPer().AsDuration(), workflow})
	}
	return rules
}

// RulesOfAll lists the limits and rates of a workflow, each key once.
func RulesOfAll(spec *messages.Workflow, workflow int64) (rules []Rule) {
	seen := map[Key]bool{}
	for _, step := range spec.GetSteps() {
		for _, rule := range RulesOf(step, workflow) {
			if !seen[rule.Key] {
				seen[rule.Key] = true
				rules = append(rules, rule)
			}
		}
	}
	return rules
}
