package replication

import (
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// idleConnections is how many are kept to each server.
const idleConnections = 3

// Network is raft's own transport, on connections that set their own deadlines.
type Network struct {
	*raft.NetworkTransport
	// heartbeats has connections of its own. Otherwise a transfer could take the only one, and the next heartbeat would
	// have to wait for a handshake just when the link is busiest. Votes go over them too, so they are open by the time
	// that the winner needs them.
	heartbeats *raft.NetworkTransport
	streams    *streams

	mu sync.Mutex
	// batches holds the requests with entries that have yet to be answered, and where each is going.
	batches map[*raft.AppendEntriesRequest]raft.ServerAddress
}

// NewNetwork starts to accept connections from the layer.
func NewNetwork(layer raft.StreamLayer, logger hclog.Logger) *Network {
	over := func(layer raft.StreamLayer) *raft.NetworkTransport {
		return raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: layer, MaxPool: idleConnections, Logger: logger, MsgpackUseNewTimeFormat: true,
		})
	}
	streams := newStreams(layer)
	return &Network{
		NetworkTransport: over(streams),
		heartbeats:       over(dialOnly{streams, make(chan struct{})}),
		streams:          streams,
		batches:          map[*raft.AppendEntriesRequest]raft.ServerAddress{},
	}
}

// Close closes the layer too.
func (n *Network) Close() error { return errors.Join(n.heartbeats.Close(), n.NetworkTransport.Close()) }

// AppendEntries sends a request, and interrupts the transfers to a server in two cases. The first is a failed
// heartbeat, which is how a large transfer, whose own deadline is far off, learns that the server is gone. The second
// is a heartbeat that shows the server to be in a later term than a batch in flight. That batch would be refused once
// it had arrived, and until then it would take bandwidth from the new leader. A snapshot in flight does not count for
// this, because a server finishes one that it has begun to read.
func (n *Network) AppendEntries(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if len(request.Entries) > 0 {
		defer n.noteBatch(request, at)()
		return n.NetworkTransport.AppendEntries(id, at, request, response)
	}
	if !isHeartbeat(request) {
		return pastDeadConnections(func() error { return n.NetworkTransport.AppendEntries(id, at, request, response) })
	}
	err := pastDeadConnections(func() error { return n.heartbeats.AppendEntries(id, at, request, response) })
	if err != nil || n.sendsBatchFromBefore(response.Term, at) {
		n.streams.interrupt(at)
	}
	return err
}

func (n *Network) noteBatch(batch *raft.AppendEntriesRequest, to raft.ServerAddress) (answered func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.batches[batch] = to
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.batches, batch)
	}
}

func (n *Network) sendsBatchFromBefore(term uint64, to raft.ServerAddress) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for batch, destination := range n.batches {
		if destination == to && batch.Term < term {
			return true
		}
	}
	return false
}

// RequestVote implements [raft.Transport].
func (n *Network) RequestVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return pastDeadConnections(func() error { return n.heartbeats.RequestVote(id, at, request, response) })
}

// RequestPreVote implements [raft.WithPreVote].
func (n *Network) RequestPreVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return pastDeadConnections(func() error { return n.heartbeats.RequestPreVote(id, at, request, response) })
}

// pastDeadConnections repeats a call that is safe to repeat. The idle connections to an earlier process at the same
// address are dead, and each fails one try, which would otherwise cost a whole election.
func pastDeadConnections(call func() error) (err error) {
	start := time.Now()
	for range idleConnections + 1 {
		err = call()
		if err == nil || errors.Is(err, errDial) || time.Since(start) >= exchangeTimeout {
			break
		}
	}
	return err
}

// isHeartbeat applies the same test that raft's transport uses to let a heartbeat overtake other requests.
func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.Term != 0 && request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
}
