package feature_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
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
