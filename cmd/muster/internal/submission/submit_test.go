package submission

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// repeated answers as a cluster does when the answer to the first try was lost.
type repeated struct{}

func (repeated) Do(_ context.Context, _ proto.Message, receive func(proto.Message) error) error {
	return receive(&messages.SubmitResponse{Id: 1, Existing: true})
}

func TestOnlyTheUsersOwnKeyMakesAWorkflowAnOldOne(t *testing.T) {
	for key, old := range map[string]bool{"": false, "nightly": true} {
		s := &Submission{Key: key, Workflow: &messages.Workflow{Steps: []*messages.Step{{Run: []string{"true"}}}}}
		_, response, err := s.Submit(t.Context(), repeated{})
		require.NoError(t, err)
		require.Equal(t, old, response.Existing)
	}
}
