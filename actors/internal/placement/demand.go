package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// mostListed is the most kinds of demand, or keys of limits, in one answer.
const mostListed = 1000

// kindOfDemand counts the jobs of one kind, or the members of one gang.
type kindOfDemand struct {
	planned *plan.Step
	gang    *gang
	jobs    int64
	// Each kind has the free places of the limits to itself. Otherwise a kind that no worker will ever suit could hide the others.
	budget limits.Budget
}

// Demand gives the jobs that more workers could start now, the kind with the most jobs first. It is worked out only when it
// is asked for, so it costs placement nothing.
func (p *Pool) Demand(now time.Time) []*messages.Demand {
	var kinds []*kindOfDemand
	byKey := map[plan.Kind]*kindOfDemand{}
	for _, st := range p.stepsWithWaitingJobs() {
		allowed := st.mayStillStart()
		for _, e := range st.entries {
			if allowed == 0 {
				break
			}
			key := e.Step.Kind()
			kind := byKey[key]
			if kind == nil {
				kind = &kindOfDemand{planned: e.Step, budget: limits.Budget{}}
				byKey[key] = kind
				kinds = append(kinds, kind)
			}
			jobs := kind.budget.Spend(now, st.gates, min(e.Count, allowed))
			kind.jobs += jobs
			allowed -= jobs
		}
	}
	for _, g := range p.gangs {
		kinds = append(kinds, &kindOfDemand{planned: g.entry.Step, gang: g, jobs: int64(len(g.places) - g.step.slots)})
	}
	kinds = slices.DeleteFunc(kinds, func(kind *kindOfDemand) bool { return kind.jobs == 0 })
	slices.SortStableFunc(kinds, func(a, b *kindOfDemand) int { return cmp.Compare(b.jobs, a.jobs) })
	demands := make([]*messages.Demand, min(len(kinds), mostListed))
	for i := range demands {
		demands[i] = kinds[i].describe()
	}
	return demands
}

func (p *Pool) stepsWithWaitingJobs() []*step {
	steps := slices.DeleteFunc(slices.Collect(maps.Values(p.steps)), func(st *step) bool { return st.waiting == 0 })
	slices.SortFunc(steps, func(a, b *step) int {
		return cmp.Or(cmp.Compare(a.flow.id, b.flow.id), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Class, b.Class))
	})
	return steps
}

// mayStillStart is how many of the step's waiting jobs its max_parallel lets start.
func (s *step) mayStillStart() int64 {
	switch {
	case s.saturated():
		return 0
	case s.Spec.MaxParallel > 0:
		return int64(s.Spec.MaxParallel) - int64(s.slots+s.parents)
	}
	return s.waiting
}

func (k *kindOfDemand) describe() *messages.Demand {
	candidates := k.planned.Candidates
	demand := &messages.Demand{Jobs: k.jobs, Function: candidates[0].Need.Function}
	// A long kill_after counts too, or workers would be started that then do not take the job.
	if needed := k.planned.Kind().Time; needed > 0 {
		demand.Estimate = durationpb.New(needed)
	}
	if k.gang == nil {
		for _, candidate := range candidates {
			demand.Needs = append(demand.Needs, describeNeed(candidate.Need))
		}
		return demand
	}
	demand.Gang = true
	demand.Spread = k.planned.Spec.Gang.Spread
	demand.Needs = []*messages.Needs{describeNeed(candidates[plan.CandidateOf(1)].Need)}
	if k.gang.places[0] == nil {
		demand.Master = describeNeed(candidates[plan.CandidateOf(0)].Need)
	}
	return demand
}

// describeNeed leaves out what the step did not ask for.
func describeNeed(need plan.Need) *messages.Needs {
	needs := &messages.Needs{}
	if !need.FewerCPUs {
		needs.Cpus = new(float64(need.Resources.MilliCpus) / 1000)
	}
	if need.Resources.Memory > 0 {
		needs.Memory = new(need.Resources.Memory)
	}
	if need.Resources.MilliGpus > 0 {
		needs.Gpus = new(float64(need.Resources.MilliGpus) / 1000)
	}
	if len(need.Where) > 0 {
		needs.Where = map[string]string{}
	}
	for _, label := range need.Where {
		needs.Where[label.Key] = label.Value
	}
	return needs
}

// Limits gives a page of the limits and rates that are in use.
func (p *Pool) Limits(now time.Time, pageToken string) *messages.ListLimitsResponse {
	waiting := limits.Waiting{}
	for _, st := range p.steps {
		waiting.Add(st.gates, st.waiting)
	}
	return p.limits.table.List(now, waiting, pageToken, mostListed)
}
