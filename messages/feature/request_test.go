package feature_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

func TestARetryKeepsToTheReleasedRequestWhereThatWillDo(t *testing.T) {
	for _, change := range []*messages.Change{nil, {}, {Needs: &messages.Needs{Cpus: new(2.0)}}} {
		require.IsType(t, &messages.RetryRequest{}, feature.Retry(&messages.RetryJobsRequest{Change: change}))
	}
	for _, request := range []*messages.RetryJobsRequest{
		{Jobs: &messages.JobSelection{}},
		{Change: &messages.Change{Retries: new(int32(0))}},
		{Change: &messages.Change{Needs: &messages.Needs{MemoryLadder: []int64{1 << 30}}}},
	} {
		require.Same(t, request, feature.Retry(request))
	}
}

func TestARequestUsesWhatItHoldsOrNames(t *testing.T) {
	bash := &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{{Bash: "true"}}}}
	for _, c := range []struct {
		request proto.Message
		used    []string
	}{
		{&messages.SubmitRequest{}, nil},
		{&messages.SubmitManyRequest{Submits: []*messages.SubmitRequest{{}, bash, bash}}, []string{"bash"}},
		{&messages.SubmitWithFeaturesRequest{Submit: bash, Features: []string{"bash", "later"}}, []string{"bash", "later"}},
		{&wire.ForJobRequest{Body: &wire.ForJobRequest_Submit{Submit: bash}}, []string{"bash", feature.Children}},
		{&messages.PutScheduleRequest{Workflow: bash.Workflow}, []string{"bash", feature.Schedules}},
		{&messages.Settings{Share: messages.Share_SHARE_FIFO}, nil},
		{&messages.Settings{Share: messages.Share_SHARE_USER}, []string{feature.Shares}},
		{&messages.RetryRequest{Needs: &messages.Needs{}}, nil},
		{&messages.RetryRequest{Needs: &messages.Needs{EnforceMemory: new(true)}}, []string{feature.MemoryLimits, feature.Steering}},
		{&messages.PauseRequest{}, []string{feature.Steering}},
	} {
		require.ElementsMatch(t, c.used, feature.UsedByRequest(c.request), "%T %v", c.request, c.request)
	}
}
