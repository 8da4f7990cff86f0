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
func (o Origins) Items(step string) *messages.Each {
	if followed := o[step].GetFollow(); len(followed) > 0 {
		o[step] = o.Items(followed[0])
	}
	return o[step]
}
