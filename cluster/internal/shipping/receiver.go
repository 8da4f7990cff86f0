package shipping

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Destination is the leader that a [Receiver] works for.
type Destination struct {
	// Store returns once the chunk can be read. A refusal for unavailability means that only the next leader can store it.
	Store func(*protocol.LogChunk) error
	// Serve answers API requests, by which the receiver looks up attempts that an earlier connection assigned.
	Serve  rpc.Serve
	Logger hclog.Logger
}

// Receiver stores the output that comes over one connection. The connection's reader calls Introduce and Add, its
// writer calls Note and TakeStored, and Run needs a goroutine of its own, so that a slow disk delays no heartbeat.
type Receiver struct {
	destination Destination
	claims      *claims
	wakeWriter  func()
	// arrived wakes Run.
	arrived chan struct{}
	stored  atomic.Uint32

	mu     sync.Mutex
	chunks []*protocol.LogChunk
	// bytes counts the chunks that are being stored too.
	bytes int
}

// NewReceiver makes the receiver of a new connection. It calls wakeWriter, which must not block, when TakeStored has
// something to acknowledge.
func NewReceiver(destination Destination, wakeWriter func()) *Receiver {
	return &Receiver{
		destination: destination, claims: newClaims(destination.Serve), wakeWriter: wakeWriter, arrived: make(chan struct{}, 1),
	}
}

// Introduce takes in the worker's hello.
func (r *Receiver) Introduce(hello *wire.Hello) { r.claims.introduce(hello) }

// Note takes in the frames that are about to be sent to the worker.
func (r *Receiver) Note(frames []*wire.LeaderFrame) { r.claims.note(frames) }

// Add queues chunks that have arrived. It refuses those that no correct worker would send.
func (r *Receiver) Add(chunks []*protocol.LogChunk) error {
	if len(chunks) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, chunk := range chunks {
		if chunk.GetOffset() < 0 || chunk.GetOffset() > math.MaxInt64/2 {
			return violation("it is at offset %d", chunk.GetOffset())
		}
		r.bytes += weight(chunk)
		if r.bytes > Window {
			return violation("more is unacknowledged than the limit of %d KiB", Window>>10)
		}
	}
	r.chunks = append(r.chunks, chunks...)
	signal(r.arrived)
	return nil
}

// TakeStored gives the number of chunks that were dealt with since the last call, for the writer to acknowledge.
func (r *Receiver) TakeStored() uint32 { return r.stored.Swap(0) }

// Run stores chunks until the context ends. It also acknowledges those that it cannot store, so that a full disk
// loses part of the log, which its readers are told, but does not fail the job.
func (r *Receiver) Run(ctx context.Context) error {
	for failing := false; ; {
		select {
		case <-r.arrived:
		case <-ctx.Done():
			return nil
		}
		r.mu.Lock()
		chunks := r.chunks
		r.chunks = nil
		r.mu.Unlock()

		bytes := 0
		for _, chunk := range chunks {
			bytes += weight(chunk)
			allowed, err := r.claims.allow(ctx, chunk)
			if err != nil {
				return err
			}
			if !allowed {
				continue
			}
			err = r.destination.Store(chunk)
			if messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE {
				// With no acknowledgement the worker keeps the output for the next leader.
				return err
			}
			if err != nil && !failing {
				r.destination.Logger.Error("the output of jobs is being lost", "error", err)
			}
			failing = err != nil
		}

		r.mu.Lock()
		r.bytes -= bytes
		r.mu.Unlock()
		r.stored.Add(uint32(len(chunks)))
		r.wakeWriter()
	}
}

// violation is the error for a peer that breaks the rules of shipping. The link closes its connection.
func violation(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, "bad shipment of output: "+format, args...)
}
