// Package selection works out which jobs a request names, and refuses one that names none or makes no sense.
package selection

import (
	"fmt"
	"strings"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Everything is the jobs that a step has, and any that it may get.
var Everything = indexset.Span{First: 1, Last: messages.MaxJobs}

// Step finds the step of a selection.
func Step(workflow int64, p *plan.Plan, jobs *messages.JobSelection) (*plan.Step, error) {
	name := jobs.GetStep()
	switch {
	case jobs == nil:
		return nil, invalid("the request selects no jobs")
	case name == "" && len(p.Steps) == 1:
		return p.Steps[0], nil
	case name == "":
		return nil, invalid("workflow %d has %d steps, so name the step of these jobs: %s", workflow, len(p.Steps), nameSteps(p))
	}
	step := p.Step(name)
	if step == nil {
		return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "workflow %d has no step %.300q; it has %s", workflow, name, nameSteps(p))
	}
	return step, nil
}

func nameSteps(p *plan.Plan) string {
	const most = 8
	var names []string
	for _, step := range p.Steps[:min(len(p.Steps), most)] {
		names = append(names, fmt.Sprintf("%q", step.Name))
	}
	if len(p.Steps) > most {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// Indexes gives the jobs that ranges name in a step with this record. No ranges stand for [Everything].
func Indexes(step *plan.Step, record *wire.StepRecord, ranges []*messages.IndexRange) (*indexset.Set, error) {
	jobs, total := &indexset.Set{}, record.Counts.Total()
	switch {
	case len(ranges) == 0:
		jobs.Add(Everything)
		return jobs, nil
	case len(ranges) > messages.MaxIndexRanges:
		return nil, invalid("%d ranges of indexes are over the limit of %d for one request", len(ranges), messages.MaxIndexRanges)
	case step.HasLateItems() && !record.Expanded:
		return nil, messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"step %q has no items yet, so its jobs have no indexes; name the step alone for all of them", step.Name)
	}
	for _, r := range ranges {
		switch first, last := r.GetFirst(), r.GetLast(); {
		case first < 1:
			return nil, invalid("there is no job %d: indexes start at 1", first)
		case last < first:
			return nil, invalid("the range %d-%d ends before it starts", first, last)
		case last > total:
			return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "step %q has no job %d: it has only %d", step.Name, last, total)
		default:
			jobs.Add(indexset.Span{First: first, Last: last})
		}
	}
	if step.IsGang() && jobs.Len() < total {
		return nil, invalid("step %q is a gang, whose %d members run together or not at all; name the step without indexes", step.Name, total)
	}
	return jobs, nil
}

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}
