package link

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
)

const (
	// writeOverhead is about what the headers of Connect, HTTP/2 and TLS add to a write.
	writeOverhead = 64
	// stallLimit is how long a sender with a full window waits for a receipt before it gives up. Nothing else would
	// notice the stall, as long as the peer's heartbeats keep arriving.
	stallLimit = 30 * time.Second
	// noticeInterval is the shortest time between two notices that a transfer is moving.
	noticeInterval = 100 * time.Millisecond
)

// write is an uplink or a downlink.
type write interface {
	proto.Message
	GetPacing() *protocol.Pacing
}

// sizeOf gives about the encoded size of a write. It uses the sizes that protobuf noted in the frames when they were
// queued, as no frame changes after that, and so costs little however many jobs they hold.
func sizeOf(w write) int { return proto.MarshalOptions{UseCachedSize: true}.Size(w) }

// pacer keeps the writes of one end within a [window], and cuts those that do not fit into pieces, between which
// urgent ones pass. Until it is enabled it passes writes on as they are: a released peer knows no pieces, and a link
// within the process needs none. One goroutine may receive, and one send.
type pacer[In, Out write] struct {
	stream interface {
		Receive() (In, error)
		Send(Out) error
	}
	packer *rpc.Packer
	// stamp sets the pacing of a write, or makes an empty write with it if given nil.
	stamp func(Out, *protocol.Pacing) Out
	// unpack decodes the pieces of a write, and empties their buffer.
	unpack func(*inflight.Buffer) (In, error)
	// wake tells the sending goroutine that there is room, or that a receipt is due.
	wake chan struct{}
	// notify says that a transfer is moving, and whether it is one from this end.
	notify func(sending bool)

	// These belong to the receiving goroutine.
	pieces                inflight.Buffer
	noticedIn, noticedOut time.Time

	mu      sync.Mutex
	enabled bool
	window  window
	// asked is the position up to which a receipt has been asked for.
	asked uint64
	// arrived is the position of the peer's writes.
	arrived    uint64
	receiptDue bool
}

// receive returns the next write. For a write that arrives in pieces, it returns an empty one for each piece but the
// last.
func (p *pacer[In, Out]) receive() (In, error) {
	in, err := p.stream.Receive()
	pacing := in.GetPacing()
	if err != nil || pacing == nil {
		return in, err
	}
	answered, err := p.note(pacing)
	if err != nil {
		return in, err
	}
	if answered {
		p.notice(&p.noticedOut, true)
	} else if pacing.GetWantsReceipt() {
		p.notice(&p.noticedIn, false)
	}
	if len(p.pieces.Bytes())+len(pacing.GetPiece()) > p.pieces.Most {
		return in, badFrame("its pieces are over the limit of %d MiB", p.pieces.Most>>20)
	}
	if err := p.pieces.Append(pacing.GetPiece()); err != nil || !pacing.GetLastPiece() {
		return in, err
	}
	in, err = p.unpack(&p.pieces)
	if err != nil && !inflight.IsBusy(err) && !errors.Is(err, context.Canceled) {
		return in, badFrame("%v", err)
	}
	return in, err
}

// note records the peer's pacing, and reports whether it includes a receipt that was asked for.
func (p *pacer[In, Out]) note(pacing *protocol.Pacing) (answered bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pacing.GetReceived() > p.window.sent {
		return false, badFrame("it acknowledges bytes that were not sent")
	}
	p.enabled = true
	p.arrived = max(p.arrived, pacing.GetSent())
	p.receiptDue = p.receiptDue || pacing.GetWantsReceipt()
	if pacing.GetReceived() > p.window.received {
		answered = p.asked > p.window.received
		p.window.acknowledge(time.Now(), pacing.GetReceived())
	}
	if answered || p.receiptDue {
		signal(p.wake)
	}
	return answered, nil
}

func (p *pacer[In, Out]) notice(last *time.Time, sending bool) {
	if time.Since(*last) >= noticeInterval {
		*last = time.Now()
		p.notify(sending)
	}
}

// positions tells how much has been sent, and how much of that is known to have arrived.
func (p *pacer[In, Out]) positions() (sent, received uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.window.sent, p.window.received
}

// portion is the current size of the window, which is about how much the link carries in one horizon.
func (p *pacer[In, Out]) portion() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.enabled {
		return math.MaxInt
	}
	return p.window.limit(time.Now())
}

// pacing makes the Pacing for the next write, which also serves as a receipt. It is called with mu held.
func (p *pacer[In, Out]) pacing() *protocol.Pacing {
	p.receiptDue = false
	return &protocol.Pacing{Received: p.arrived}
}

// ask makes the pacing request a receipt. It is called with mu held.
func (p *pacer[In, Out]) ask(pacing *protocol.Pacing) *protocol.Pacing {
	p.asked = p.window.sent
	pacing.Sent = p.window.sent
	pacing.WantsReceipt = true
	return pacing
}

// sendIfRoom sends a write if the window has room for all of it.
func (p *pacer[In, Out]) sendIfRoom(out Out) (sent bool, err error) {
	pacing, fits := p.admit(out)
	if !fits {
		return false, nil
	}
	return true, p.stream.Send(p.stamp(out, pacing))
}

func (p *pacer[In, Out]) admit(out Out) (_ *protocol.Pacing, fits bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.enabled {
		return nil, true
	}
	now, size := time.Now(), sizeOf(out)+writeOverhead
	if !p.window.fits(now, size) {
		return nil, false
	}
	pacing := p.pacing()
	if p.window.sendWhole(now, size) {
		return p.ask(pacing), true
	}
	pacing.Sent = p.window.sent
	return pacing, true
}

// sendUrgent sends a write regardless of the window. An empty write is sent only if a receipt is due.
func (p *pacer[In, Out]) sendUrgent(out Out) error {
	empty := proto.Size(out) == 0
	p.mu.Lock()
	if empty && !p.receiptDue {
		p.mu.Unlock()
		return nil
	}
	pacing := p.pacing()
	p.mu.Unlock()
	return p.stream.Send(p.stamp(out, pacing))
}

// sendInPieces sends a write in pieces, and returns once the last has been sent. Before each piece, and while it waits
// for room, it sends whatever urgent returns.
func (p *pacer[In, Out]) sendInPieces(ctx context.Context, out Out, urgent func() Out) error {
	// The loop below may consume a wake-up for a frame that is not urgent, so wake the writer again afterwards.
	defer signal(p.wake)
	packed, err := p.packer.Pack(out)
	if err != nil {
		return err
	}
	stalled := time.NewTimer(stallLimit)
	defer stalled.Stop()
	var blank Out
	var lastReceived uint64
	for len(packed) > 0 {
		if err := p.sendUrgent(urgent()); err != nil {
			return err
		}
		if _, received := p.positions(); received > lastReceived {
			lastReceived = received
			stalled.Reset(stallLimit)
		}
		if pacing := p.cut(packed); pacing != nil {
			packed = packed[len(pacing.Piece):]
			if err := p.stream.Send(p.stamp(blank, pacing)); err != nil {
				return err
			}
			continue
		}
		select {
		case <-p.wake:
		case <-stalled.C:
			return errStalled
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

var errStalled = fmt.Errorf("the other end is over the limit of %v to read what it was sent", stallLimit)

// cut returns the next piece if the window has room for it. Otherwise it returns a request for a receipt, or nil if
// that has already been made.
func (p *pacer[In, Out]) cut(packed []byte) *protocol.Pacing {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	size := min(p.window.nextPiece(now), len(packed))
	if size == 0 && p.asked == p.window.sent {
		return nil
	}
	pacing := p.pacing()
	if size > 0 {
		p.window.sendPiece(now, size+writeOverhead)
		pacing.Piece = packed[:size]
		pacing.LastPiece = size == len(packed)
	}
	return p.ask(pacing)
}
