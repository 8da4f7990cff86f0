package link

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

// intake stores one worker's output on a goroutine of its own, so that a slow disk delays no heartbeat.
type intake struct {
	acceptor *Acceptor
	claims   *claims
	// arrived wakes the goroutine that stores chunks, and writer wakes the one that acknowledges them.
	arrived, writer chan struct{}
	stored          atomic.Uint32

	mu     sync.Mutex
	chunks []*protocol.LogChunk
	// bytes counts the chunks that are being stored too.
	bytes int
}

func newIntake(acceptor *Acceptor, claims *claims, writer chan struct{}) *intake {
	return &intake{acceptor: acceptor, claims: claims, arrived: make(chan struct{}, 1), writer: writer}
}

func (i *intake) add(chunks []*protocol.LogChunk) error {
	if len(chunks) == 0 {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, chunk := range chunks {
		if chunk.GetOffset() < 0 || chunk.GetOffset() > math.MaxInt64/2 {
			return badFrame("output at offset %d", chunk.GetOffset())
		}
		i.bytes += weight(chunk)
		if i.bytes > logWindow {
			return badFrame("more output is unacknowledged than the limit of %d KiB", logWindow>>10)
		}
	}
	i.chunks = append(i.chunks, chunks...)
	signal(i.arrived)
	return nil
}

// takeStored gives the number of chunks that were dealt with since the last call.
func (i *intake) takeStored() uint32 { return i.stored.Swap(0) }

// store stores chunks until the context ends. It also acknowledges those that it cannot store, so that a full disk
// loses part of the log, which its readers are told, but does not fail the job.
func (i *intake) store(ctx context.Context) error {
	for failing := false; ; {
		select {
		case <-i.arrived:
		case <-ctx.Done():
			return nil
		}
		i.mu.Lock()
		chunks := i.chunks
		i.chunks = nil
		i.mu.Unlock()

		bytes := 0
		for _, chunk := range chunks {
			bytes += weight(chunk)
			if allowed, err := i.claims.allow(ctx, chunk); err != nil {
				return err
			} else if !allowed {
				continue
			}
			err := i.acceptor.StoreLog(chunk)
			if messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE {
				// With no acknowledgement the worker keeps the output for the next leader.
				return err
			}
			if err != nil && !failing {
				i.acceptor.Logger.Error("the output of jobs is being lost", "error", err)
			}
			failing = err != nil
		}

		i.mu.Lock()
		i.bytes -= bytes
		i.mu.Unlock()
		i.stored.Add(uint32(len(chunks)))
		signal(i.writer)
	}
}
