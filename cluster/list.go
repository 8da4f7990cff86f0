package cluster

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// List yields the workflows that pass the filters of a request, newest first, and holds one page at a time. A nil request
// lists them all. An error ends the sequence. [Attach] gives the [Run] for an id.
func List(ctx context.Context, to Client, filters *messages.ListWorkflowsRequest) iter.Seq2[*messages.WorkflowStatus, error] {
	return func(yield func(*messages.WorkflowStatus, error) bool) {
		for token := filters.GetPageToken(); ; {
			request := &messages.ListWorkflowsRequest{}
			proto.Merge(request, filters)
			request.PageToken = token
			page, err := messages.Call(ctx, to, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, status := range page.Workflows {
				if request.Matches(status) && !yield(status, nil) {
					return
				}
			}
			token = page.NextPageToken
			if token == "" {
				return
			}
		}
	}
}
