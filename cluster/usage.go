package cluster

import (
	"context"

	"github.com/muster/muster/messages"
)

// Usage gives, for each step with finished jobs, the time, cores and memory that they used, beside what they asked for. Functions
// share their worker's process, so only their time is known. A job cannot ask this about its children.
func (r *Run) Usage(ctx context.Context) ([]*messages.StepUsage, error) {
	var steps []*messages.StepUsage
	for token := ""; ; {
		page, err := messages.Call(ctx, r.client, &messages.GetUsageRequest{Workflow: r.ref(), PageToken: token})
		if err != nil {
			return nil, err
		}
		steps = append(steps, page.Steps...)
		token = page.NextPageToken
		if token == "" {
			return steps, nil
		}
	}
}
