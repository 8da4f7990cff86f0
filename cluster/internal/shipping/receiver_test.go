package shipping

import (
	"context"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// newTestReceiver gives a receiver whose worker has been assigned attempt 7 of workflow 1.
func newTestReceiver(store func(*protocol.LogChunk) error) *Receiver {
	receiver := NewReceiver(Destination{Store: store, Logger: hclog.NewNullLogger()}, func() {})
	receiver.Note([]*wire.LeaderFrame{welcome, assign(7, 1)})
	return receiver
}

func TestOutputThatTheNextLeaderCouldStoreIsNotAcknowledged(t *testing.T) {
	leaving := messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "this server no longer leads")
	for failure, acknowledged := range map[error]uint32{leaving: 0, syscall.ENOSPC: 1} {
		ctx, stop := context.WithCancel(t.Context())
		receiver := newTestReceiver(func(*protocol.LogChunk) error {
			stop()
			return failure
		})
		require.NoError(t, receiver.Add([]*protocol.LogChunk{{Workflow: 1, Attempt: 7, Data: []byte("x")}}))
		_ = receiver.Run(ctx)
		require.Equal(t, acknowledged, receiver.TakeStored(), "after %v", failure)
	}
}

func TestOutputThatIsNotTheWorkersIsAcknowledgedButNotStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored []string
		receiver := newTestReceiver(func(chunk *protocol.LogChunk) error {
			stored = append(stored, string(chunk.Data))
			return nil
		})
		go func() { assert.NoError(t, receiver.Run(t.Context())) }()
		require.NoError(t, receiver.Add([]*protocol.LogChunk{
			{Workflow: 2, Attempt: 7, Data: []byte("foreign")}, {Workflow: 1, Attempt: 7, Data: []byte("own")},
		}))
		synctest.Wait()
		assert.Equal(t, []string{"own"}, stored)
		assert.EqualValues(t, 2, receiver.TakeStored())
	})
}

func TestAWorkerMayHaveOneWindowUnacknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(chan error)
		defer close(disk)
		receiver := newTestReceiver(func(*protocol.LogChunk) error { return <-disk })
		go func() { assert.NoError(t, receiver.Run(t.Context())) }()
		full := []*protocol.LogChunk{{Workflow: 1, Attempt: 7, Data: make([]byte, Window-chunkOverhead)}}
		require.NoError(t, receiver.Add(full))
		disk <- nil
		synctest.Wait()

		require.NoError(t, receiver.Add(full), "what is stored no longer counts")
		synctest.Wait()
		assert.ErrorContains(t, receiver.Add([]*protocol.LogChunk{{}}), "unacknowledged", "what is being stored counts")
	})
}
