package client

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// refuser notes the first request and refuses it.
type refuser struct{ first proto.Message }

func (r *refuser) Do(_ context.Context, request proto.Message, _ func(proto.Message) error) error {
	r.first = request
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, "no")
}

func TestFeaturesAreCheckedAheadOnlyWhenTablesWouldBeUploaded(t *testing.T) {
	firstRequest := func(step *messages.Step) proto.Message {
		to := &refuser{}
		request := &messages.SubmitRequest{Key: "k", Workflow: &messages.Workflow{Steps: []*messages.Step{step}}}
		_, err := Submit(t.Context(), to, request, nil)
		require.Error(t, err)
		return to.first
	}
	large := &messages.Each{Sources: []*messages.Source{{Values: []string{strings.Repeat("x", uploadFrom)}}}}
	require.IsType(t, &messages.SubmitWithFeaturesRequest{}, firstRequest(&messages.Step{Each: large, Linger: durationpb.New(0)}))
	require.IsType(t, &messages.UploadRequest{}, firstRequest(&messages.Step{Each: large}))
	require.IsType(t, &messages.SubmitRequest{}, firstRequest(&messages.Step{Linger: durationpb.New(0)}))
}
