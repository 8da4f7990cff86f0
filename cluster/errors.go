package cluster

import (
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/state"
)

// Errors to test for with [errors.Is].
var (
	// ErrClosed means that the node, remote client or archive was closed.
	ErrClosed = client.ErrClosed
	// ErrUnreachable means that no server answered. The error names each address and its cause. A server that answers
	// but has no quorum gives a refusal with the code for unavailable instead.
	ErrUnreachable = rpc.ErrUnreachable
	// ErrLocked means that a node is running in the directory.
	ErrLocked = state.ErrLocked
	// ErrNoState means that no node has ever run in the directory.
	ErrNoState = state.ErrNoState
)
