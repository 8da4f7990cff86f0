package feature

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// Retry gives the request with which to ask for a retry: that of the first release if it can say as much, since every
// server takes it and it leaves an upgrade free to be undone.
func Retry(request *messages.RetryJobsRequest) messages.Request[*messages.RetryResponse] {
	needs := request.GetChange().GetNeeds()
	onlyNeeds := request.Change == nil || proto.Equal(request.Change, &messages.Change{Needs: needs})
	if request.Jobs == nil && onlyNeeds && len(UsedBy(&messages.Workflow{Steps: []*messages.Step{{Needs: needs}}})) == 0 {
		return &messages.RetryRequest{Workflow: request.Workflow, Needs: needs}
	}
	return request
}
