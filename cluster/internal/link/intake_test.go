package link

import (
	"context"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

func TestOutputThatTheNextLeaderCouldStoreIsNotAcknowledged(t *testing.T) {
	leaving := messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "this server no longer leads")
	for failure, acknowledged := range map[error]uint32{leaving: 0, syscall.ENOSPC: 1} {
		ctx, stop := context.WithCancel(t.Context())
		acceptor := &Acceptor{Logger: hclog.NewNullLogger(), StoreLog: func(*protocol.LogChunk) error {
			stop()
			return failure
		}}
		claims := newClaims(nil)
		claims.welcomed = true
		claims.grant(7, 1)
		intake := newIntake(acceptor, claims, make(chan struct{}, 1))
		require.NoError(t, intake.add([]*protocol.LogChunk{{Workflow: 1, Attempt: 7, Data: []byte("x")}}))
		_ = intake.store(ctx)
		require.Equal(t, acknowledged, intake.takeStored(), "after %v", failure)
	}
}
