package rpc

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

func TestTheMethodsThatCarryContentAreKnownByTheirMessages(t *testing.T) {
	carries := map[string]bool{}
	for _, method := range methodsByInput() {
		carries[string(method.Name())] = carriesContent(method)
	}
	for _, name := range []string{"SendFiles", "ReadFiles", "SendJobFiles", "ReadJobFiles"} {
		assert.True(t, carries[name], name)
	}
	for _, name := range []string{"Submit", "Upload", "OpenJob", "ForJob"} {
		assert.False(t, carries[name], name)
	}
}

func TestTheContentOnItsWayToAServerAndFromItIsBounded(t *testing.T) {
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		const answered = `{"lacking":[]}`
		var serving atomic.Int64
		call := serve(func(_ context.Context, _ proto.Message, send func(proto.Message) error) error {
			serving.Add(1)
			defer serving.Add(-1)
			time.Sleep(10 * time.Second)
			return send(&messages.SendFilesResponse{})
		})
		// A request of unknown length counts as the largest.
		unknownLength := func() string { return call.unary(t, "SendFiles", struct{ *strings.Reader }{strings.NewReader("{}")}) }
		var calls sync.WaitGroup
		for range maxContentInFlight / maxContentRequest {
			calls.Go(func() { assert.Equal(t, answered, unknownLength()) })
		}
		time.Sleep(time.Second)
		assert.Contains(t, unknownLength(), "limit of 16 MiB of files on their way")
		assert.Equal(t, answered, call.unary(t, "SendFiles", strings.NewReader("{}")))
		calls.Wait()
		assert.Equal(t, answered, unknownLength())

		for range 20 {
			calls.Go(func() { assert.Equal(t, answered, call.unary(t, "ReadFiles", strings.NewReader("{}"))) })
		}
		time.Sleep(time.Second)
		assert.EqualValues(t, maxContentInFlight/messages.MaxPieceBytes, serving.Load())
		calls.Wait()
	})
}
