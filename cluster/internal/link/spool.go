package link

import (
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/protocol"
)

const (
	// logWindow is the most output that is sent and unacknowledged. On a link that is not paced, a heartbeat waits
	// behind no more than this.
	logWindow = 1 << 20
	maxChunk  = 64 << 10
	// chunkOverhead is about what an empty chunk takes in memory.
	chunkOverhead = 128

	// While the worker is connected, jobs that write are made to wait once maxBacklog bytes of output are queued.
	maxBacklog = 2 * logWindow
	// While the worker is cut off, output is kept in memory up to maxSpoolMemory, then on disk up to maxSpoolDisk, and
	// is then dropped.
	maxSpoolMemory = 32 << 20
	maxSpoolDisk   = 1 << 30
)

func weight(chunk *protocol.LogChunk) int {
	return len(chunk.GetData()) + len(chunk.GetStep()) + chunkOverhead
}

// Spool keeps a worker's output, in the order in which it was written, until a leader has stored it.
type Spool struct {
	logger               hclog.Logger
	maxMemory, maxOnDisk int
	// written wakes whoever sends the chunks.
	written       chan struct{}
	pendingChunks pendingChunks

	mu        sync.Mutex
	room      sync.Cond
	connected bool
	// queue holds the oldest output. The number of chunks at its front that are unacknowledged is sent, and their
	// weight is inFlight.
	queue          []*protocol.LogChunk
	bytes          int
	sent, inFlight int
	// shared is how many chunks at the front some connection may still be reading.
	shared int
	// overflow holds the output that comes after the queue. It is nil if the spool has no directory.
	overflow *overflow
}

// NewSpool makes a spool that overflows into a directory, if one is given.
func NewSpool(dir string, logger hclog.Logger) (*Spool, error) {
	s := &Spool{logger: logger, maxMemory: maxSpoolMemory, maxOnDisk: maxSpoolDisk, written: make(chan struct{}, 1)}
	s.room.L = &s.mu
	if dir != "" {
		var err error
		if s.overflow, err = newOverflow(dir); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Close drops what is left. Call it after the last output is closed.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overflow == nil {
		return nil
	}
	defer func() { s.overflow = nil }()
	return s.overflow.close()
}

// add queues a chunk, and may keep its data. While the worker is connected it waits for room; otherwise it reports
// whether there was any. A forced chunk, which must be small, may exceed the bounds.
func (s *Spool) add(chunk *protocol.LogChunk, forced bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.connected && !forced && (s.bytes >= maxBacklog || s.overflow.holds()) {
		s.room.Wait()
	}
	fits := s.bytes < s.maxMemory
	switch {
	case !s.overflow.holds() && (fits || forced):
		if s.extendLast(chunk) {
			return true
		}
		s.queue, s.bytes = append(s.queue, chunk), s.bytes+weight(chunk)
	case s.overflow == nil || !forced && s.overflow.size() >= int64(s.maxOnDisk) || s.overflow.push(chunk) != nil:
		return false
	}
	s.pendingChunks.add(chunk.GetAttempt(), 1)
	signal(s.written)
	return true
}

// extendLast appends the chunk's data to the last queued chunk if it can, so that a job that writes line by line does
// not cost a chunk for each line.
func (s *Spool) extendLast(chunk *protocol.LogChunk) bool {
	if len(s.queue) <= s.shared {
		return false
	}
	last := s.queue[len(s.queue)-1]
	if last.Attempt != chunk.Attempt || last.Stderr != chunk.Stderr ||
		last.Offset+int64(len(last.Data)) != chunk.Offset || len(last.Data)+len(chunk.Data) > maxChunk {
		return false
	}
	last.Data, s.bytes = append(last.Data, chunk.Data...), s.bytes+len(chunk.Data)
	return true
}

// setConnected records whether the worker is connected. Sending starts again from the oldest unacknowledged chunk.
func (s *Spool) setConnected(connected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connected, s.sent, s.inFlight = connected, 0, 0
	s.room.Broadcast()
}

// advance forgets the chunks that the leader has stored, and gives those that now fit the window.
func (s *Spool) advance(stored int) ([]*protocol.LogChunk, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored > s.sent {
		return nil, badFrame("it acknowledges output that was not sent")
	}
	for _, chunk := range s.queue[:stored] {
		s.bytes, s.inFlight = s.bytes-weight(chunk), s.inFlight-weight(chunk)
		s.pendingChunks.add(chunk.GetAttempt(), -1)
	}
	clear(s.queue[:stored])
	s.queue, s.sent, s.shared = s.queue[stored:], s.sent-stored, s.shared-stored
	s.refill()
	if stored > 0 {
		s.room.Broadcast()
	}

	first := s.sent
	for ; s.sent < len(s.queue) && s.inFlight+weight(s.queue[s.sent]) <= logWindow; s.sent++ {
		s.inFlight += weight(s.queue[s.sent])
	}
	s.shared = max(s.shared, s.sent)
	return slices.Clone(s.queue[first:s.sent]), nil
}

func (s *Spool) refill() {
	for s.overflow.holds() && s.bytes < maxBacklog {
		chunk, err := s.overflow.pop()
		if err != nil {
			s.logger.Error("spooled output is lost", "error", err)
			s.overflow.empty()
			s.pendingChunks.reset(s.queue)
			s.room.Broadcast()
			return
		}
		s.queue, s.bytes = append(s.queue, chunk), s.bytes+weight(chunk)
	}
}

// pendingChunks counts each attempt's chunks in the spool. It has its own lock, so that frames never wait for the spool's disk.
type pendingChunks struct {
	mu     sync.Mutex
	chunks map[uint64]int
}

func (p *pendingChunks) add(attempt uint64, chunks int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.chunks == nil {
		p.chunks = map[uint64]int{}
	}
	p.chunks[attempt] += chunks
	if p.chunks[attempt] == 0 {
		delete(p.chunks, attempt)
	}
}

func (p *pendingChunks) reset(chunks []*protocol.LogChunk) {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.chunks)
	for _, chunk := range chunks {
		p.chunks[chunk.GetAttempt()]++
	}
}

func (p *pendingChunks) has(attempt uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.chunks[attempt] > 0
}
