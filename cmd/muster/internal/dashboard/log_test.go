package dashboard

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// holed is a cluster with one log, of which it can give only the two bytes from offset 4. It ends with this refusal.
type holed struct{ refusal *messages.Refusal }

func (h holed) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	if request.(*messages.ReadLogRequest).Offset > 0 {
		return nil
	}
	if err := receive(&messages.ReadLogResponse{Data: []byte("ef"), NextOffset: 6}); err != nil {
		return err
	}
	return h.refusal
}

func TestAHoleInALogIsMarkedAndReadAgainIfItsServerIsDown(t *testing.T) {
	for _, unreached := range [][]string{nil, {"lab1:7460"}} {
		refusal := &messages.Refusal{Code: messages.Refusal_CODE_DATA_LOSS, Message: "a part is missing", Unreached: unreached}
		tail, err := tailLog(t.Context(), call{Client: holed{refusal}})
		require.NoError(t, err)
		require.Equal(t, []logPiece{{true, []byte("\n[muster: 4 bytes cannot be read here]\n")}, {false, []byte("ef")}}, tail.Pieces)
		require.EqualValues(t, 6, tail.Next)
		require.Equal(t, unreached != nil, tail.Again)
	}
}
