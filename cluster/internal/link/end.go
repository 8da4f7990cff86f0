// Package link carries frames between a worker's actor and the leader's.
//
// A connection is one stream of [protocol.Uplink] and [protocol.Downlink], over Connect or within the process. Over
// Connect each end keeps only as much on its way as the link carries in a moment, and sends what is larger in pieces.
// Heartbeats and their answers pass between those. The same writes carry the chunks of package [shipping], which
// makes all decisions about them.
//
// Bytes in the buffers of sockets and relays cannot be overtaken, and their size is unknown. So each end keeps on its way only
// what the other acknowledged within the last one and a half round trips and 250 ms, which bounds the wait at any rate and
// still fills a long, fast link. A write that does not fit is compressed and sent in pieces. Heartbeats and orders overtake it,
// except orders about an assignment that has yet to arrive, and the link tells both actors that it is moving so that their
// timeouts rest. A second connection for heartbeats would have shared the bottleneck's queue all the same. The leader offers
// pacing when it accepts a link, and released peers ignore the offer.
package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/shipping"
	"github.com/muster/muster/messages"
)

const (
	// batchSize is about the most that one write takes of the queued frames. A larger frame goes alone.
	batchSize = 1 << 20
	// envelopeRoom is what a write may hold beside its frames.
	envelopeRoom = 2*shipping.Window + batchSize
	// maxUplink and maxDownlink are the most bytes in one write.
	maxUplink   = messages.MaxWorkerFrame + envelopeRoom
	maxDownlink = messages.MaxLeaderFrame + envelopeRoom
	// maxUplinkMemory is the most that one write of a worker may take once decoded.
	maxUplinkMemory = 4 * messages.MaxWorkerFrame
	// queuedFrames is how many frames of the largest size may be queued. A peer that falls further behind is
	// disconnected.
	queuedFrames = 4
)

var errStopped = errors.New("the link was closed at this end")

// stream is one end of a connection.
type stream[In, Out any] interface {
	Receive() (*In, error)
	Send(*Out) error
}

// end is the [actor.Process] of one end of a connection: a queue of frames for the goroutine that writes.
type end[F proto.Message] struct {
	system   *actor.ActorSystem
	pid      *actor.PID
	maxFrame int
	// ctx ends, with the cause, when the connection does.
	ctx  context.Context
	fail context.CancelCauseFunc
	// wake tells the writer that there may be something to do.
	wake chan struct{}
	// stopped closes when the actor wants the connection closed. Frames sent before then are still in the queue.
	stopped chan struct{}
	stop    func()
	// observe, if set, sees each frame as it is queued.
	observe func(F)
	// positions returns the bytes that the end's pacer has sent, and those known to have arrived. Only an end that
	// sends in pieces needs it.
	positions func() (sent, received uint64)

	mu    sync.Mutex
	queue []sized[F]
	bytes int
	// divided is how many frames at the front of the queue are known to hold nothing urgent.
	divided int
	mail    mailbag[F]
	repeats repeats
}

type sized[F any] struct {
	frame F
	size  int
}

func newEnd[F proto.Message](ctx context.Context, system *actor.ActorSystem, maxFrame int) *end[F] {
	e := &end[F]{system: system, maxFrame: maxFrame, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	e.ctx, e.fail = context.WithCancelCause(ctx)
	e.stop = sync.OnceFunc(func() { close(e.stopped) })
	e.pid, _ = system.ProcessRegistry.Add(e, "link"+system.ProcessRegistry.NextId())
	return e
}

func (e *end[F]) SendUserMessage(_ *actor.PID, message any) {
	switch message := actor.UnwrapEnvelopeMessage(message).(type) {
	case *actor.PoisonPill:
		e.stop()
	case F:
		e.enqueue(message)
	}
}

func (e *end[F]) SendSystemMessage(_ *actor.PID, message any) {
	if _, ok := message.(*actor.Stop); ok {
		e.stop()
	}
}

func (e *end[F]) Stop(*actor.PID) { e.stop() }

func (e *end[F]) enqueue(frame F) {
	if e.observe != nil {
		e.observe(frame)
	}
	size := proto.Size(frame)
	letter, isMail := letterOf(frame)
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.ctx.Err() != nil:
	case size > e.maxFrame:
		e.fail(fmt.Errorf("a frame of %d bytes is over the limit of %d MiB", size, e.maxFrame>>20))
	case isMail && e.isRepeat(letter):
	case isMail:
		e.mail.put(letter.subject, sized[F]{frame, size})
		signal(e.wake)
	case e.bytes+size+len(e.queue)*frameOverhead > queuedFrames*e.maxFrame:
		e.fail(fmt.Errorf("the other end has fallen over %d MiB behind", queuedFrames*e.maxFrame>>20))
	default:
		e.queue, e.bytes = append(e.queue, sized[F]{frame, size}), e.bytes+size
		signal(e.wake)
	}
}

// isRepeat reports whether the same mail is still on its way. It is called with mu held.
func (e *end[F]) isRepeat(l letter) bool {
	earlier, known := e.repeats.letters[l]
	if !known {
		return false
	}
	_, received := e.positions()
	return !earlier.isOver(received, time.Now())
}

// withoutRepeats calls send, which sends the frames slowly. Until their mail has arrived, any repeats of it are
// dropped.
func (e *end[F]) withoutRepeats(frames []F, send func() error) error {
	note := func(p passage) {
		e.mu.Lock()
		defer e.mu.Unlock()
		_, received := e.positions()
		e.repeats.forgetPast(received, time.Now())
		for _, frame := range frames {
			if letter, isMail := letterOf(frame); isMail {
				e.repeats.note(letter, p)
			}
		}
	}
	note(leaving)
	started := time.Now()
	err := send()
	sent, _ := e.positions()
	note(left(sent, started, time.Now()))
	return err
}

// takeUrgent removes from the queue, and returns, the parts of frames that may overtake both the write in progress and
// the frames that wait behind it.
func (e *end[F]) takeUrgent(divide divider[F]) (urgent []F) {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := e.queue[:e.divided]
	for _, next := range e.queue[e.divided:] {
		first, rest := divide(next.frame)
		if exists(first) {
			urgent = append(urgent, first)
		}
		e.bytes -= next.size
		if exists(rest) {
			size := proto.Size(rest)
			kept = append(kept, sized[F]{rest, size})
			e.bytes += size
		}
	}
	clear(e.queue[len(kept):])
	e.queue = kept
	e.divided = len(kept)
	return urgent
}

// take gives the frames for one write.
func (e *end[F]) take() []F {
	e.mu.Lock()
	defer e.mu.Unlock()
	var frames []F
	total := 0
	for _, next := range e.queue {
		if total+next.size > batchSize && len(frames) > 0 {
			break
		}
		frames, total, e.bytes = append(frames, next.frame), total+next.size, e.bytes-next.size
	}
	clear(e.queue[:len(frames)])
	e.queue = e.queue[len(frames):]
	// The next write uses a new divider, which must see every frame that is still queued.
	e.divided = 0
	// Mail is sent only once the queue is empty, because it may concern an assignment that is queued.
	for len(e.queue) == 0 && e.mail.holds() && total < batchSize {
		next := e.mail.pop()
		frames, total = append(frames, next.frame), total+next.size
	}
	if len(e.queue) > 0 || e.mail.holds() {
		signal(e.wake)
	}
	return frames
}

// unregister removes the end from the process registry. It also frees the queue, because a PID that an actor still
// holds keeps its process from being collected.
func (e *end[F]) unregister() {
	e.fail(errStopped)
	e.system.ProcessRegistry.Remove(e.pid)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue, e.bytes, e.mail = nil, 0, mailbag[F]{}
}

// wakeWriter tells the writer that there may be something to send.
func (e *end[F]) wakeWriter() { signal(e.wake) }

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
