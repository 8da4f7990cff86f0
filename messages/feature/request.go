package feature

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// UsedByRequest is what every server must have before a request is served: the features that it uses, and those that it names.
func UsedByRequest(request proto.Message) []string {
	switch request := request.(type) {
	case *messages.SubmitRequest:
		return UsedBy(request.GetWorkflow())
	case *messages.SubmitWithFeaturesRequest:
		used := UsedByRequest(request.GetSubmit())
		return append(used, Missing(request.GetFeatures(), used)...)
	case *messages.PutScheduleRequest:
		return append(UsedBy(request.GetWorkflow()), Schedules)
	case *messages.Settings:
		if request.GetShare() == messages.Share_SHARE_USER {
			return []string{Shares}
		}
	case *messages.PauseRequest, *messages.CancelJobsRequest:
		return []string{Steering}
	case *messages.SetRequest:
		return usedByChange(request.GetChange())
	case *messages.RetryRequest:
		if limitsMemory(request.GetNeeds()) {
			return usedByChange(&messages.Change{Needs: request.Needs})
		}
	case *messages.RetryJobsRequest:
		return usedByChange(request.GetChange())
	case *wire.ForJobRequest:
		if request.GetSubmit() == nil && request.GetSubmitWithFeatures() == nil {
			return nil
		}
		return append(UsedByRequest(request.Unwrap()), Children)
	case *messages.SubmitManyRequest:
		var used []string
		for _, submit := range request.GetSubmits() {
			used = append(used, Missing(UsedByRequest(submit), used)...)
		}
		return used
	}
	return nil
}

// usedByChange is what every server must have before a workflow is changed. The change may be nil.
func usedByChange(change *messages.Change) []string {
	step := &messages.Step{Needs: change.GetNeeds(), Env: change.GetEnv(), ExpandedEnv: change.GetExpandedEnv()}
	return append(UsedBy(&messages.Workflow{Weight: change.GetWeight(), Steps: []*messages.Step{step}}), Steering)
}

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
