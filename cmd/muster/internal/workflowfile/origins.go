package workflowfile

import "github.com/muster/muster/messages"

// Origins finds where steps get their items.
type Origins map[string]*messages.Each

// OriginsOf takes the steps of a valid workflow.
func OriginsOf(steps []*messages.Step) Origins {
	origins := make(Origins, len(steps))
	for _, step := range steps {
		origins[step.Name] = step.Each
	}
	return origins
}

// Items gives the each of a step or, if it follows others, that of the step at the head of the chain.
func (o Origins) Items(step *messages.Step) *messages.Each { return o.resolve(step.Each) }

func (o Origins) resolve(each *messages.Each) *messages.Each {
	followed := each.GetFollow()
	if len(followed) == 0 {
		return each
	}
	// Keeping the answer spares a long chain from being walked once for each of its steps.
	o[followed[0]] = o.resolve(o[followed[0]])
	return o[followed[0]]
}
