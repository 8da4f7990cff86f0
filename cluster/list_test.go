package cluster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// heedless answers as a server of the first release does, which ignores the filters.
type heedless map[string]*messages.ListWorkflowsResponse

func (h heedless) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	return receive(h[request.(*messages.ListWorkflowsRequest).PageToken])
}

func TestAListIsFilteredEvenIfTheServerIgnoresTheFilters(t *testing.T) {
	server := heedless{
		"":  {Workflows: []*messages.WorkflowStatus{{Id: 3, Name: "plot"}}, NextPageToken: "3"},
		"3": {NextPageToken: "2"},
		"2": {Workflows: []*messages.WorkflowStatus{{Id: 1, Name: "fit"}}},
	}
	var ids []int64
	for status, err := range cluster.List(t.Context(), server, &messages.ListWorkflowsRequest{Name: "fit"}) {
		require.NoError(t, err)
		ids = append(ids, status.Id)
	}
	require.Equal(t, []int64{1}, ids)
}
