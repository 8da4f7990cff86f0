// Package steering decides what a change of settings makes of a workflow, and which settings each of its attempts had.
//
// A change notes the first attempt that it applies to. Attempts' ids only grow, so a new leader, an update and the reuse of a
// staged job can work out any attempt's settings from the workflow as submitted and its changes. No job's record grows for
// that.
package steering

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}

// Select gives the numbers of the steps that a request to set means: the named one, or all.
func Select(p *plan.Plan, name string, change *messages.Change) ([]int, error) {
	step := p.Step(name)
	switch {
	case IsEmpty(change):
		return nil, invalid("the change is empty; give needs, a timeout, retries, variables, a weight or the most jobs at once")
	case name == "":
		all := make([]int, len(p.Steps))
		for i := range all {
			all[i] = i
		}
		return all, nil
	case step == nil:
		return nil, invalid("the workflow has no step %.*q; its first is %q", messages.MaxName, name, p.Steps[0].Name)
	case change.Weight != nil:
		return nil, invalid("a weight belongs to the whole workflow, so set it without a step")
	}
	return []int{step.Number}, nil
}

// IsEmpty reports whether a change sets nothing.
func IsEmpty(change *messages.Change) bool {
	return proto.Size(change.GetNeeds()) == 0 && !setsMoreThanNeeds(change)
}

func setsMoreThanNeeds(change *messages.Change) bool {
	return change != nil && (change.MaxParallel != nil || change.Retries != nil || change.Weight != nil || change.Timeout != nil || SetsEnv(change))
}

// SetsEnv reports whether a change has variables.
func SetsEnv(change *messages.Change) bool {
	return len(change.GetEnv())+len(change.GetExpandedEnv()) > 0
}

// Apply gives the plan with these steps changed. Variables pass over functions, and max_parallel passes over gangs, so that a
// mixed workflow can be changed as a whole. A setting that none of the steps can take is refused.
func Apply(p *plan.Plan, change *messages.Change, steps []int) (*plan.Plan, error) {
	isCommand := func(step int) bool { return !p.Steps[step].IsFunction() }
	isNoGang := func(step int) bool { return !p.Steps[step].IsGang() }
	switch {
	case len(steps) == 0:
	case SetsEnv(change) && !slices.ContainsFunc(steps, isCommand):
		return nil, invalid("step %q is a function, which has no variables of its own", p.Steps[steps[0]].Name)
	case change.GetMaxParallel() != 0 && !slices.ContainsFunc(steps, isNoGang):
		return nil, invalid("step %q is a gang, whose members all run at once", p.Steps[steps[0]].Name)
	}
	if proto.Size(change) > messages.MaxCommand {
		return nil, invalid("the change is over the limit of %d MiB for a command with its environment", messages.MaxCommand>>20)
	}
	// The sum is checked first, because each step gets its own copy.
	if proto.Size(p.Spec)+proto.Size(change)*len(steps) > messages.MaxRequest {
		return nil, invalid("the changed workflow would be over the limit of %d MiB; change fewer steps", messages.MaxRequest>>20)
	}
	spec := proto.CloneOf(p.Spec)
	if change.Weight != nil {
		if err := plan.CheckWeight(*change.Weight); err != nil {
			return nil, err
		}
		spec.Weight = *change.Weight
	}
	for _, step := range steps {
		changeStep(spec.Steps[step], change)
	}
	return plan.Compile(spec)
}

func changeStep(step *messages.Step, change *messages.Change) {
	if proto.Size(change.Needs) > 0 {
		overrideNeeds(step, change.Needs)
	}
	if change.MaxParallel != nil && step.Gang == nil {
		step.MaxParallel = *change.MaxParallel
	}
	if change.Retries != nil {
		step.Retries = *change.Retries
	}
	if change.Timeout != nil {
		step.Timeout = change.Timeout
		if change.Timeout.AsDuration() == 0 {
			step.Timeout = nil
		}
	}
	if step.Function == "" {
		step.Env = merged(step.Env, change.Env, change.ExpandedEnv)
		step.ExpandedEnv = merged(step.ExpandedEnv, change.ExpandedEnv, change.Env)
	}
}

// overrideNeeds changes the needs of a step, and of each of its candidates, which would otherwise hide the change.
func overrideNeeds(step *messages.Step, needs *messages.Needs) {
	step.Needs = plan.Override(step.Needs, needs)
	for _, candidate := range append(slices.Clip(step.Candidates), step.Gang.GetMaster()) {
		if candidate != nil {
			candidate.Needs = plan.Override(candidate.Needs, needs)
		}
	}
}

// merged adds variables to one of a step's two kinds, and takes out those that now belong to the other.
func merged(variables, added, moved map[string]string) map[string]string {
	for name := range moved {
		delete(variables, name)
	}
	if variables == nil && len(added) > 0 {
		variables = make(map[string]string, len(added))
	}
	maps.Copy(variables, added)
	return variables
}
