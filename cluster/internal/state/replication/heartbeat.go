package replication

import (
	"time"

	"github.com/hashicorp/raft"
)

// beat is a heartbeat on its way. Its response and err are set before done closes.
type beat struct {
	term     uint64
	done     chan struct{}
	response raft.AppendEntriesResponse
	err      error
}

// heartbeat lengthens the leader's lease for a follower that is far, which raft has no setting for once it runs. While
// the answer is on its way and the follower is not overdue, it tells raft that the follower has answered.
//
// That only delays the leader's stepping down. Nothing may take the lease, or raft's VerifyLeader, for proof that this
// server leads: a commit is the proof.
func (t *Transport) heartbeat(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	var b *beat
	var vouchUntil time.Time
	t.withPeer(id, func(p *peer) {
		if p.beat == nil || p.beat.term != request.Term {
			p.beat = t.startBeat(id, at, *request)
		}
		b = p.beat
		vouchUntil = p.heardAt.Add(p.distance.patience(time.Now(), t.lease) - t.lease)
	})
	var vouch <-chan time.Time
	if wait := t.lease / 4; time.Until(vouchUntil) > wait {
		vouch = time.After(wait)
	}
	select {
	case <-vouch:
		*response = raft.AppendEntriesResponse{Term: request.Term, Success: true}
		return nil
	case <-b.done:
	}
	t.withPeer(id, func(p *peer) {
		if p.beat == b {
			p.beat = nil
			p.down = b.err != nil
		}
	})
	*response = b.response
	return b.err
}

func (t *Transport) startBeat(id raft.ServerID, at raft.ServerAddress, request raft.AppendEntriesRequest) *beat {
	b := &beat{term: request.Term, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		b.err = t.measure(id, func() error { return t.Carrier.AppendEntries(id, at, &request, &b.response) })
	}()
	return b
}

// SetHeartbeatHandler implements [raft.Transport], and learns the leader's distance from its heartbeats.
func (t *Transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.Carrier.SetHeartbeatHandler(func(heartbeat raft.RPC) {
		request := heartbeat.Command.(*raft.AppendEntriesRequest)
		t.mu.Lock()
		t.leader.hear(request.Term, time.Now())
		t.mu.Unlock()
		handle(heartbeat)
	})
}
