package simulation

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/messages"
)

// amounts is cores, memory and GPUs.
type amounts [3]float64

// lowerBound is a time that no schedule beats: the longest chain of steps, or else the work divided by
// the pool's cores, memory or GPUs.
func (p Pool) lowerBound(workflow *messages.Workflow) time.Duration {
	steps := newGraph(workflow)
	var (
		bound float64
		work  amounts
	)
	for _, step := range workflow.Steps {
		bound = max(bound, steps.earliestEnd(step).last)
		for i, amount := range p.demand(step, float64(steps.jobsOf(step))) {
			work[i] += amount * step.Estimate.AsDuration().Seconds()
		}
	}
	for i, has := range p.capacity() {
		if has > 0 {
			bound = max(bound, work[i]/has/float64(p.Workers))
		}
	}
	return time.Duration(bound * float64(time.Second)).Round(time.Microsecond)
}

func (p Pool) capacity() amounts {
	return amounts{p.Machine.CPUs, float64(p.Machine.Memory), float64(p.Machine.GPUs)}
}

// demand is the least that all jobs of a step take together, whichever candidates are chosen.
func (p Pool) demand(step *messages.Step, jobs float64) (total amounts) {
	own := override(amounts{min(1, p.Machine.CPUs), 0, 0}, step.Needs)
	if step.Gang != nil {
		total, jobs = override(own, step.Gang.Master.GetNeeds()), jobs-1
	}
	fitting := slices.DeleteFunc(slices.Clone(step.Candidates), func(c *messages.Candidate) bool {
		need, has := override(own, c.Needs), p.capacity()
		return need[0] > has[0] || need[1] > has[1] || need[2] > has[2]
	})
	for i, least := range own {
		for j, candidate := range fitting {
			if amount := override(own, candidate.Needs)[i]; j == 0 || amount < least {
				least = amount
			}
		}
		total[i] += jobs * least
	}
	return total
}

func override(base amounts, needs *messages.Needs) amounts {
	// Placement counts in whole thousandths, and rounds down.
	thousandths := func(amount float64) float64 { return math.Floor(amount*1000+1e-6) / 1000 }
	if needs == nil {
		return base
	}
	if needs.Cpus != nil {
		base[0] = thousandths(*needs.Cpus)
	}
	if needs.Memory != nil {
		base[1] = float64(*needs.Memory)
	}
	if needs.Gpus != nil {
		base[2] = thousandths(*needs.Gpus)
	}
	return base
}
