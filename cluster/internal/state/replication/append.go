package replication

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// downPoll is how often a request that waits for its follower looks again.
	downPoll = 100 * time.Millisecond
	// storePause is how long a follower that could not store a batch is left alone, at least.
	storePause = 250 * time.Millisecond
)

var errGone = errors.New("the follower is down, and this server no longer replicates to it")

// append sends a batch whose size suits the follower. It changes the request's entries in place, because after the call
// raft takes them to be what was sent.
func (t *Transport) append(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if err := t.awaitPeer(id, request.Term); err != nil {
		return err
	}
	size := t.shape(id, request)
	batches := min(1, len(request.Entries))
	t.withPeer(id, func(p *peer) { p.sending += batches })
	start := time.Now()
	err := t.Carrier.AppendEntries(id, at, request, response)
	took := time.Since(start)
	t.withPeer(id, func(p *peer) {
		p.sending -= batches
		p.budget.adjust(size, took, err == nil && response.Success)
	})
	switch {
	case err != nil || response.Term > request.Term:
		return err
	case response.Success:
		t.noteReached(id, request.Term, endOf(request), true)
	case response.NoRetryBackoff:
		t.noteReached(id, request.Term, min(response.LastLog, request.PrevLogEntry-1), false)
	default:
		// The logs agree up to the batch, but the follower could not store it. raft would take that for a conflict, go
		// back through the log, and end up waiting ten seconds between tries. So it is told that an empty batch
		// succeeded.
		request.Entries = nil
		response.Success = true
		t.noteReached(id, request.Term, request.PrevLogEntry, true)
		return t.pause(max(storePause, took))
	}
	return nil
}

// shape resizes the batch in the request to suit the follower, and returns its size in bytes.
func (t *Transport) shape(id raft.ServerID, request *raft.AppendEntriesRequest) (size int) {
	var budget int
	var agreed bool
	t.withPeer(id, func(p *peer) {
		budget = p.budget.bytes()
		agreed = p.term == request.Term && p.confirmed && p.reached >= request.PrevLogEntry
	})
	request.Entries, size = fill(request.Entries, budget, func(index uint64) *raft.Log { return t.local.Entry(index, request.Term) })
	if !agreed && request.PrevLogEntry > 0 && size > minBatchBytes {
		// A large batch could take minutes to arrive and then be refused. Send an empty one first, to find out where
		// the logs agree.
		request.Entries, size = nil, 0
	}
	limitCommit(request)
	return size
}

func (t *Transport) noteReached(id raft.ServerID, term, index uint64, confirmed bool) {
	t.withPeer(id, func(p *peer) {
		if term >= p.term {
			p.term, p.reached, p.confirmed = term, index, confirmed
		}
	})
}

// awaitPeer holds a request back while the follower fails its heartbeats. Each failed request doubles raft's wait
// before the next, so a follower that came back would be left behind for up to ten seconds.
func (t *Transport) awaitPeer(id raft.ServerID, term uint64) error {
	for {
		var down bool
		t.withPeer(id, func(p *peer) { down = p.down })
		if !down {
			return nil
		}
		if !t.local.Replicates(id, term) {
			return errGone
		}
		if err := t.pause(downPoll); err != nil {
			return err
		}
	}
}

func (t *Transport) pause(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-t.closed:
		return raft.ErrTransportShutdown
	}
}
