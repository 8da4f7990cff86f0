package shipping

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

// Sender ships a spool's output over one connection. The connection's reader calls Note, its writer calls Take,
// Filter and Release, and Run needs a goroutine of its own, because the spool may wait for its disk.
type Sender struct {
	spool      *Spool
	wakeWriter func()
	holdback   *holdback

	// welcomed closes when the leader has welcomed the worker.
	welcomed chan struct{}
	welcome  func()
	// stored counts the acknowledged chunks that the spool has not been told of.
	stored atomic.Uint32
	// advanced says that the spool has moved on since Release last looked at the results that wait.
	advanced atomic.Bool

	mu sync.Mutex
	// ready holds the chunks that fit the window and that the writer has yet to take.
	ready []*protocol.LogChunk
}

// NewSender makes the sender of a new connection. It calls wakeWriter, which must not block, when Take or Release has
// something new to give. The spool may be nil, for a worker whose output goes elsewhere.
func NewSender(spool *Spool, wakeWriter func()) *Sender {
	s := &Sender{spool: spool, wakeWriter: wakeWriter, welcomed: make(chan struct{})}
	s.welcome = sync.OnceFunc(func() { close(s.welcomed) })
	s.holdback = newHoldback(func(attempt uint64) bool { return spool != nil && spool.pendingChunks.has(attempt) })
	return s
}

// Note takes in what the leader has sent.
func (s *Sender) Note(downlink *protocol.Downlink) {
	for _, frame := range downlink.GetFrames() {
		if frame.GetWelcome() != nil {
			s.welcome()
		}
	}
	if stored := downlink.GetLogsStored(); stored > 0 && s.spool != nil {
		s.stored.Add(stored)
		signal(s.spool.changed)
	}
}

// Run moves output from the spool to the writer until the context ends. It starts only after the welcome, when the
// leader knows which worker the output is from. A spool serves one running sender at a time.
func (s *Sender) Run(ctx context.Context) error {
	select {
	case <-s.welcomed:
	case <-ctx.Done():
		return nil
	}
	if s.spool == nil {
		<-ctx.Done()
		return nil
	}
	s.spool.setConnected(true)
	defer s.spool.setConnected(false)
	for {
		chunks, err := s.spool.advance(int(s.stored.Swap(0)))
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.ready = append(s.ready, chunks...)
		s.mu.Unlock()
		s.advanced.Store(true)
		s.wakeWriter()
		select {
		case <-s.spool.changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// Take gives the next chunks to send: as many as it takes to reach portion bytes, including the one that passes it.
// The writer takes a portion at a time, so that the frames of other jobs wait behind little output.
func (s *Sender) Take(portion int) []*protocol.LogChunk {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for ; count < len(s.ready) && portion > 0; count++ {
		portion -= weight(s.ready[count])
	}
	taken := s.ready[:count:count]
	if count < len(s.ready) {
		s.ready = s.ready[count:]
		s.wakeWriter()
	} else {
		s.ready = nil
	}
	return taken
}

// Filter gives the worker's frames without the results whose output is not yet stored. It changes none of them.
func (s *Sender) Filter(frames []*wire.WorkerFrame) []*wire.WorkerFrame {
	return s.holdback.filter(frames, time.Now())
}

// Release gives frames of the results that Filter held back, and whose output has since been stored.
func (s *Sender) Release() []*wire.WorkerFrame {
	if !s.advanced.Swap(false) {
		return nil
	}
	return s.holdback.release(time.Now())
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
