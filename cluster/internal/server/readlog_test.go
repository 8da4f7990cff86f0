package server

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

const alphabet = "abcdefghij"

// holding is a server with these runs of the alphabet, each given as its start and its end.
func holding(bounds ...int64) logSource {
	return func(_ context.Context, request *protocol.ReadPiecesRequest, visit func(*protocol.LogPiece) error) error {
		for i := 0; i < len(bounds); i += 2 {
			if start, end := max(bounds[i], request.Offset), bounds[i+1]; start < end {
				if err := visit(&protocol.LogPiece{Offset: start, Data: []byte(alphabet[start:end])}); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// full is a source that says at its end why it lacks a part.
func full(source logSource) logSource {
	return func(ctx context.Context, request *protocol.ReadPiecesRequest, visit func(*protocol.LogPiece) error) error {
		return cmp.Or(source(ctx, request, visit), errors.New("no space left"))
	}
}

func down(context.Context, *protocol.ReadPiecesRequest, func(*protocol.LogPiece) error) error {
	return errors.New("lab2 is down")
}

func TestALogIsPutTogetherFromEveryServer(t *testing.T) {
	for name, test := range map[string]struct {
		sources      []logSource
		offset, size int64
		askAll       bool
		text, error  string
	}{
		"interleaved":           {sources: []logSource{holding(2, 4, 8, 10), holding(0, 2, 6, 8), holding(4, 6)}, size: 10, text: alphabet},
		"sent twice":            {sources: []logSource{holding(3, 10), holding(0, 6)}, size: 10, text: alphabet},
		"from an offset":        {sources: []logSource{holding(0, 6), holding(6, 10)}, offset: 5, text: "fghij"},
		"whole despite a loss":  {sources: []logSource{down, holding(0, 10)}, size: 10, text: alphabet},
		"running, one down":     {sources: []logSource{holding(0, 4), down}, text: "abcd"},
		"lost, one down":        {sources: []logSource{holding(0, 4), down}, askAll: true, text: "abcd", error: "may go on after 4 bytes: lab2 is down"},
		"lost, none down":       {sources: []logSource{holding(0, 4), holding()}, askAll: true, text: "abcd"},
		"its start is down":     {sources: []logSource{holding(4, 10), down}, text: "efghij", error: "4 bytes of the log cannot be read: lab2 is down"},
		"its end is down":       {sources: []logSource{holding(0, 4), down}, size: 10, text: "abcd", error: "lab2 is down"},
		"a gap and its cause":   {sources: []logSource{full(holding(0, 4, 7, 10))}, offset: 4, size: 7, error: "3 bytes of the log cannot be read: no space left"},
		"its middle is nowhere": {sources: []logSource{holding(7, 10), holding(0, 4)}, size: 10, text: "abcdhij", error: "3 bytes of the log were lost"},
	} {
		t.Run(name, func(t *testing.T) {
			text := ""
			err := readLog(t.Context(), test.sources, &messages.ReadLogRequest{Offset: test.offset, Size: test.size, AskAll: test.askAll}, func(m proto.Message) error {
				piece := m.(*messages.ReadLogResponse)
				text += string(piece.Data)
				assert.Equal(t, alphabet[piece.NextOffset-1], text[len(text)-1])
				return nil
			})
			assert.Equal(t, test.text, text)
			if test.error == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.error)
				assert.Equal(t, messages.Refusal_CODE_DATA_LOSS, messages.CodeOf(err))
			}
		})
	}
}
