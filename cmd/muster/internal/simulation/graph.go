package simulation

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/messages"
)

// graph answers questions about the steps of a valid workflow from a file, in which no step has each.from.
type graph struct {
	steps map[string]*messages.Step
	items map[string]int64
	times map[string]earliest
}

// earliest is the seconds before which a step's first and last jobs cannot have ended, however large the pool.
type earliest struct{ first, last float64 }

func newGraph(workflow *messages.Workflow) graph {
	g := graph{map[string]*messages.Step{}, map[string]int64{}, map[string]earliest{}}
	for _, step := range workflow.Steps {
		g.steps[step.Name] = step
	}
	return g
}

func (g graph) jobsOf(step *messages.Step) int64 {
	perJob := int64(max(1, step.ItemsPerJob))
	return (g.itemsOf(step) + perJob - 1) / perJob
}

func (g graph) itemsOf(step *messages.Step) int64 {
	count, known := g.items[step.Name]
	switch followed := step.Each.GetFollow(); {
	case known:
	case step.Gang != nil:
		count = int64(step.Gang.Size)
	case len(followed) > 0:
		count = g.itemsOf(g.steps[followed[0]])
	default:
		count = 1
		for _, source := range step.Each.GetSources() {
			count *= rowsOf(source)
		}
	}
	g.items[step.Name] = count
	return count
}

func rowsOf(source *messages.Source) int64 {
	if r := source.Range; r != nil {
		return int64(uint64(r.Last-r.First)/uint64(max(1, r.Stride))) + 1
	}
	return int64(len(source.Values) / max(1, len(source.Columns)))
}

func (g graph) earliestEnd(step *messages.Step) earliest {
	if end, known := g.times[step.Name]; known {
		return end
	}
	var firstStart, lastStart float64
	for _, parent := range slices.Concat(step.After, step.AfterAny, step.Gather, step.GatherAny) {
		firstStart = max(firstStart, g.earliestEnd(g.steps[parent]).last)
	}
	for _, parent := range step.Each.GetFollow() {
		followed := g.earliestEnd(g.steps[parent])
		firstStart = max(firstStart, followed.first)
		lastStart = max(lastStart, followed.last)
	}
	// This many of its jobs must run one after another.
	waves := math.Ceil(float64(g.jobsOf(step)) / float64(cmp.Or(step.MaxParallel, math.MaxInt32)))
	job := min(waves, 1) * step.Estimate.AsDuration().Seconds()
	end := earliest{firstStart + job, max(firstStart+waves*job, lastStart+job)}
	g.times[step.Name] = end
	return end
}
