package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

func TestAConnectionIsKeptWhenItsServerIsOnlyBusy(t *testing.T) {
	connected := &lease{ready: make(chan struct{})}
	close(connected.ready)
	r := &Remote{retrier: retrier(0), current: connected}
	refuse := func(refusal error) {
		require.Error(t, r.with(t.Context(), func(*session) error { return rpc.FromWire("a:1", rpc.ToWire(refusal)) }))
	}
	refuse(inflight.Busy("1 MiB"))
	require.Same(t, connected, r.current)
	refuse(messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the server no longer leads"))
	require.Nil(t, r.current)
}
