package state

import (
	"fmt"
	"sync"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/wire"
)

// maxInFlight is the most batches that raft holds at once. Those that wait together share a sync.
const maxInFlight = 64

type commit struct {
	batch *wire.Batch
	done  func(error)
}

type submission struct {
	answer <-chan error
	done   func(error)
}

// commitQueue has no bound of its own: a caller bounds it by waiting for done.
type commitQueue struct {
	mu      sync.Mutex
	waiting []commit
	closed  bool
	ready   chan struct{}
}

func (q *commitQueue) push(c commit) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.waiting = append(q.waiting, c)
		wake(q.ready)
	}
	return !q.closed
}

func (q *commitQueue) take(last bool) []commit {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting, q.closed = nil, last
	return taken
}

// Commit never blocks. Batches commit in the order of the calls, and each done is called in that
// order, on one other goroutine, once its batch is durable and visible. The batch must not
// change until then.
//
// After an error the batch may or may not have been committed, and so may those that follow it. An
// empty batch is a barrier: it succeeds only if this server leads in batch.Term, and after that no
// earlier batch can take effect that has not already.
func (s *Store) Commit(batch *wire.Batch, done func(error)) {
	if !s.commits.push(commit{batch, done}) {
		go done(ErrClosed)
	}
}

func (s *Store) submitCommits(submitted chan<- submission) {
	defer close(submitted)
	for last := false; !last; {
		select {
		case <-s.commits.ready:
		case <-s.closing:
			last = true
		}
		for _, c := range s.commits.take(last) {
			submitted <- submission{s.submit(c.batch), c.done}
		}
	}
}

func (s *Store) completeCommits(submitted <-chan submission) {
	for sub := range submitted {
		sub.done(s.await(sub.answer))
	}
}

func (s *Store) submit(batch *wire.Batch) <-chan error {
	data, err := s.encode(batch)
	if err != nil {
		refusal := make(chan error, 1)
		refusal <- err
		return refusal
	}
	return s.call(func() raft.Future { return s.raft.Apply(data, 0) })
}

func (s *Store) encode(batch *wire.Batch) ([]byte, error) {
	if err := s.table.Stalled(); err != nil && len(batch.GetWrites()) > 0 {
		return nil, fmt.Errorf("cannot write the state file: %w", err)
	}
	data, err := proto.Marshal(batch)
	if len(data) > MaxBatch {
		return nil, fmt.Errorf("a commit of %d bytes is over the limit of %d", len(data), MaxBatch)
	}
	return data, err
}
