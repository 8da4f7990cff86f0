package link

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/shipping"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// workerEnd is the worker's end of one connection.
type workerEnd struct {
	*end[*wire.WorkerFrame]
	connection *connection
	pacer      *pacer[*protocol.Downlink, *protocol.Uplink]
	worker     *actor.PID
	sender     *shipping.Sender
	// leaving is set once a goodbye is queued.
	leaving atomic.Bool
}

func newWorkerEnd(system *actor.ActorSystem, c *connection, worker *actor.PID, spool *shipping.Spool, packer *rpc.Packer) *workerEnd {
	w := &workerEnd{
		end:        newEnd[*wire.WorkerFrame](context.Background(), system, messages.MaxWorkerFrame),
		connection: c, worker: worker,
	}
	w.sender = shipping.NewSender(spool, w.wakeWriter)
	w.observe = func(frame *wire.WorkerFrame) {
		if frame.GetGoodbye() != nil {
			w.leaving.Store(true)
		}
	}
	w.pacer = &pacer[*protocol.Downlink, *protocol.Uplink]{
		stream: c, enabled: c.paced, packer: packer, wake: w.wake, stamp: stampUplink,
		pieces: inflight.Buffer{Most: maxDownlink}, unpack: newDownlinkUnpacker(),
		notify: func(sending bool) { system.Root.Send(worker, &actors.LinkMoving{Peer: w.pid, Sending: sending}) },
	}
	w.positions = w.pacer.positions
	return w
}

// newDownlinkUnpacker needs no budget, since a worker has one link.
func newDownlinkUnpacker() func(*inflight.Buffer) (*protocol.Downlink, error) {
	intake := &rpc.Intake{MaxEncoded: maxDownlink, MaxDecoded: math.MaxInt}
	return func(packed *inflight.Buffer) (*protocol.Downlink, error) {
		downlink := &protocol.Downlink{}
		_, err := intake.Unpack(context.Background(), packed, downlink)
		return downlink, err
	}
}

func stampUplink(uplink *protocol.Uplink, pacing *protocol.Pacing) *protocol.Uplink {
	if uplink == nil {
		uplink = &protocol.Uplink{}
	}
	uplink.Pacing = pacing
	return uplink
}

// run returns why the connection ended, once nothing uses it. When life ends it closes as if the actor had asked.
func (w *workerEnd) run(life context.Context) error {
	defer w.unregister()
	defer context.AfterFunc(life, w.stop)()
	w.system.Root.Send(w.worker, &actors.LinkUp{Peer: w.pid})
	var helpers sync.WaitGroup
	helpers.Go(func() { w.fail(w.read()) })
	helpers.Go(func() {
		// Any other error is left to the reader, which sees the same failure and knows its cause better.
		if err := w.write(); errors.Is(err, errStalled) {
			w.fail(err)
		}
	})
	helpers.Go(func() { w.fail(w.sender.Run(w.ctx)) })
	select {
	case <-w.ctx.Done():
	case <-w.stopped:
	}
	// Wait only to get a goodbye out. Otherwise the link is closing because the leader is silent, and the worker must
	// look for a new one at once.
	if w.leaving.Load() {
		select {
		case <-w.ctx.Done():
		case <-time.After(lastFramesTimeout):
		}
	}
	w.fail(errStopped)
	w.connection.Close()
	helpers.Wait()
	return context.Cause(w.ctx)
}

func (w *workerEnd) read() error {
	for {
		downlink, err := w.pacer.receive()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(downlink.GetFrames(), func(f *wire.LeaderFrame) bool { return f.GetBody() == nil }) {
			return errors.New("the leader sent a frame of an unknown kind; upgrade this worker")
		}
		for _, frame := range downlink.GetFrames() {
			w.system.Root.Send(w.worker, &actors.Received{Peer: w.pid, Frame: frame})
		}
		w.sender.Note(downlink)
	}
}

func (w *workerEnd) write() error {
	for {
		select {
		case <-w.wake:
		case <-w.stopped:
			for frames := w.take(); len(frames) > 0 && w.leaving.Load(); frames = w.take() {
				if err := w.send(w.sender.Filter(frames), nil); err != nil {
					return err
				}
			}
			w.connection.finish()
			return nil
		case <-w.ctx.Done():
			return nil
		}
		// Each of these frames may be large, so each gets a write of its own.
		for _, frame := range w.sender.Release() {
			if err := w.send([]*wire.WorkerFrame{frame}, nil); err != nil {
				return err
			}
		}
		if err := w.send(w.sender.Filter(w.take()), w.sender.Take(w.pacer.portion())); err != nil {
			return err
		}
	}
}

func (w *workerEnd) send(frames []*wire.WorkerFrame, logs []*protocol.LogChunk) error {
	if len(frames)+len(logs) == 0 {
		return w.pacer.sendUrgent(nil)
	}
	if sent, err := w.pacer.sendIfRoom(&protocol.Uplink{Frames: frames, Logs: logs}); sent {
		return err
	}
	urgent, rest := divider[*wire.WorkerFrame](divideWorkerFrame).all(frames)
	if err := w.pacer.sendUrgent(&protocol.Uplink{Frames: urgent}); err != nil || len(rest)+len(logs) == 0 {
		return err
	}
	return w.withoutRepeats(rest, func() error {
		return w.pacer.sendInPieces(w.ctx, &protocol.Uplink{Frames: rest, Logs: logs}, func() *protocol.Uplink {
			return &protocol.Uplink{Frames: w.takeUrgent(divideWorkerFrame)}
		})
	})
}
