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
	streams *streams

	mu sync.Mutex
	// batches holds the requests with entries that have yet to be answered, and where each is going.
	batches map[*raft.AppendEntriesRequest]raft.ServerAddress
}

// NewNetwork starts to accept connections from the layer.
func NewNetwork(layer raft.StreamLayer, logger hclog.Logger) *Network {
	streams := newStreams(layer)
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams, MaxPool: idleConnections, Logger: logger, MsgpackUseNewTimeFormat: true,
	})
	return &Network{NetworkTransport: transport, streams: streams, batches: map[*raft.AppendEntriesRequest]raft.ServerAddress{}}
}

// AppendEntries ends the transfers to a server once it fails a heartbeat. That is how a large one, whose own deadline is
// far off, learns that nobody is there. It also ends them when a heartbeat shows that the server has gone on to a later
// term than a batch's. That batch would be turned down once it had arrived, and until then it would take the link from
// the new leader. A snapshot is no such reason, as a server finishes one that it has begun to read.
func (n *Network) AppendEntries(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	call := func() error { return n.NetworkTransport.AppendEntries(id, at, request, response) }
	if len(request.Entries) > 0 {
		defer n.noteBatch(request, at)()
		return call()
	}
	err := pastDeadConnections(call)
	if isHeartbeat(request) && (err != nil || n.sendsBatchFromBefore(response.Term, at)) {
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
	return pastDeadConnections(func() error { return n.NetworkTransport.RequestVote(id, at, request, response) })
}

// RequestPreVote implements [raft.WithPreVote].
func (n *Network) RequestPreVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return pastDeadConnections(func() error { return n.NetworkTransport.RequestPreVote(id, at, request, response) })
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

// isHeartbeat makes the test by which raft's transport lets a request overtake the others.
func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.Term != 0 && request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
}
