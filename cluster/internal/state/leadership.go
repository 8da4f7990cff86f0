package state

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/messages/wire"
)

// Term is one spell of this server's leadership.
type Term struct {
	// Number goes in the Term of every batch.
	Number uint64
	// Context ends with the term. Its cause is [ErrNotLeader] or [ErrClosed].
	Context context.Context
}

// Terms gives each term that this server leads, once its views hold all that earlier terms committed.
// A term has ended before the next is sent, and one that ends before it is received is skipped. The
// channel is for one receiver, and closes with the store.
func (s *Store) Terms() <-chan Term { return s.terms }

func (s *Store) followLeadership() {
	defer close(s.terms)
	for {
		// raft keeps only its latest signal, so one may stand for both a loss and a win.
		select {
		case <-s.raft.LeaderCh():
		case <-s.closing:
			return
		}
		for s.raft.State() == raft.Leader {
			if !s.lead(s.raft.CurrentTerm()) {
				return
			}
		}
	}
}

// lead returns when the term is over. It reports false if that is because the store is closing.
func (s *Store) lead(number uint64) bool {
	ctx, end := context.WithCancelCause(context.Background())
	var offer chan<- Term
	if s.await(s.submit(&wire.Batch{Term: number})) == nil {
		s.recordOwnAddress()
		s.cfg.Logger.Debug("leading", "term", number)
		offer = s.terms
	}
	for {
		select {
		case offer <- Term{Number: number, Context: ctx}:
			offer = nil
		case <-s.raft.LeaderCh():
			if s.raft.State() != raft.Leader || s.raft.CurrentTerm() != number {
				end(s.notLeader())
				return true
			}
		case <-s.closing:
			end(ErrClosed)
			return false
		}
	}
}

// Committing reports whether this server leads, and has entries that have yet to reach a majority.
func (s *Store) Committing() bool {
	_, waiting := s.Committed()
	return waiting && s.raft.State() == raft.Leader
}

// Changed gives a channel that closes when the leader or the servers may next have changed, or the
// store closes. Take it before reading them.
func (s *Store) Changed() <-chan struct{} { return s.changes.next() }

// observe is a raft observer's filter, used only to signal changes. It always returns false, so no
// observation is queued.
func (s *Store) observe(o *raft.Observation) bool {
	switch o.Data.(type) {
	case raft.LeaderObservation, raft.RaftState, raft.PeerObservation:
		s.changes.notify()
	}
	return false
}

// announceRestores signals a change after a leader's snapshot is restored, since the snapshot may
// list other servers. raft adopts them after the restore without any notification, but it answers no
// call until it has, so waiting for VerifyLeader is enough.
func (s *Store) announceRestores() {
	for {
		select {
		case <-s.restored:
			_ = s.await(s.call(s.raft.VerifyLeader))
			s.changes.notify()
		case <-s.closing:
			return
		}
	}
}

type broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}
