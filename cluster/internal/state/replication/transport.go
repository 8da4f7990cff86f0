package replication

import (
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Carrier gets requests to other servers: a [Network], or raft's in-memory transport.
type Carrier interface {
	raft.Transport
	raft.WithPreVote
	raft.WithClose
}

// Local is the server that the transport belongs to.
type Local interface {
	// Replicates reports whether it still leads in that term, and still has that follower.
	Replicates(to raft.ServerID, term uint64) bool
	// Entry gives an entry of the log that it has as the leader of that term, or nil.
	Entry(index, term uint64) *raft.Log
}

// Transport is what raft is given. It is safe for concurrent use.
type Transport struct {
	Carrier
	local Local
	// lease is raft's timeout, as it was configured.
	lease    time.Duration
	requests chan raft.RPC
	closed   chan struct{}
	close    func() error

	// mu guards the fields below, and those of each peer.
	mu     sync.Mutex
	peers  map[raft.ServerID]*peer
	leader leaderDistance
	// refusing is closed while requests are refused, for the reason in refusal.
	refusing chan struct{}
	refusal  error
}

// peer is what is known of another server.
type peer struct {
	distance distance
	heardAt  time.Time
	// down is set while it fails its heartbeats.
	down bool
	// beat is the heartbeat that raft has not waited for, if there is one.
	beat   *beat
	budget budget
	// sending counts the batches that are on their way to it.
	sending int
	// In term, the peer's log matches this server's up to reached. Unless confirmed is set, that is only an upper
	// bound.
	term      uint64
	reached   uint64
	confirmed bool
}

// NewTransport passes on the carrier's requests until it is closed.
func NewTransport(carrier Carrier, local Local, lease time.Duration) *Transport {
	t := &Transport{
		Carrier: carrier, local: local, lease: lease,
		requests: make(chan raft.RPC), closed: make(chan struct{}), refusing: make(chan struct{}),
		peers: map[raft.ServerID]*peer{},
	}
	t.close = sync.OnceValue(func() error {
		close(t.closed)
		return carrier.Close()
	})
	go t.receive()
	return t
}

// Close closes the carrier too. It may be called again.
func (t *Transport) Close() error { return t.close() }

// withPeer calls use with the lock held.
func (t *Transport) withPeer(id raft.ServerID, use func(*peer)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peers[id] == nil {
		t.peers[id] = &peer{}
	}
	use(t.peers[id])
}

// Patience is how long this server should wait for a leader, or for votes. It is the lease, unless another server is far.
func (t *Transport) Patience() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	patience := t.leader.patience(now, t.lease)
	for _, p := range t.peers {
		patience = max(patience, p.distance.patience(now, t.lease))
	}
	return patience
}

// Reached gives how much of the log a follower holds, if it has answered this server as the leader of that term.
func (t *Transport) Reached(id raft.ServerID, term uint64) (index uint64, known bool) {
	t.withPeer(id, func(p *peer) {
		if p.term == term {
			index, known = p.reached, true
		}
	})
	return index, known
}

// Sending reports whether entries are on their way to a follower that answers its heartbeats.
func (t *Transport) Sending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.peers {
		if p.sending > 0 && !p.down {
			return true
		}
	}
	return false
}

// measure makes a small call, and learns the peer's distance from it.
func (t *Transport) measure(id raft.ServerID, call func() error) error {
	start := time.Now()
	if err := call(); err != nil {
		return err
	}
	t.withPeer(id, func(p *peer) {
		p.heardAt = time.Now()
		p.distance.note(start, p.heardAt)
	})
	return nil
}

// RequestVote implements [raft.Transport].
func (t *Transport) RequestVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return t.measure(id, func() error { return t.Carrier.RequestVote(id, at, request, response) })
}

// RequestPreVote implements [raft.WithPreVote].
func (t *Transport) RequestPreVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return t.measure(id, func() error { return t.Carrier.RequestPreVote(id, at, request, response) })
}

// AppendEntries implements [raft.Transport].
func (t *Transport) AppendEntries(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if isHeartbeat(request) {
		return t.heartbeat(id, at, request, response)
	}
	return t.append(id, at, request, response)
}

// AppendEntriesPipeline refuses, so that raft sends one request at a time. Its pipeline deadlocks when a follower turns
// down a request while two more are on their way, and gains little where one commit is in flight at a time.
func (t *Transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// InstallSnapshot implements [raft.Transport].
func (t *Transport) InstallSnapshot(id raft.ServerID, at raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	if err := t.awaitPeer(id, request.Term); err != nil {
		return err
	}
	err := t.Carrier.InstallSnapshot(id, at, request, response, data)
	if err == nil && response.Success {
		t.noteReached(id, request.Term, request.LastLogIndex, true)
	}
	return err
}
