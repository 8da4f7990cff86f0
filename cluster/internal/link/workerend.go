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
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// workerEnd is the worker's end of one connection.
type workerEnd struct {
	*end[*wire.WorkerFrame]
	connection *connection
	pacer      *pacer[*protocol.Downlink, *protocol.Uplink]
	worker     *actor.PID
	spool      *Spool // nil if output goes elsewhere
	holdback   *holdback

	welcomed chan struct{}
	// stored counts the acknowledged chunks that the spool has not been told of.
	stored       atomic.Uint32
	acknowledged chan struct{}
	// chunks passes output to the writer. An empty batch makes it look at the results that it holds back.
	chunks chan []*protocol.LogChunk
	// leaving is set once a goodbye is queued.
	leaving atomic.Bool
}

func newWorkerEnd(system *actor.ActorSystem, c *connection, worker *actor.PID, spool *Spool, packer *rpc.Packer) *workerEnd {
	w := &workerEnd{
		end:        newEnd[*wire.WorkerFrame](context.Background(), system, messages.MaxWorkerFrame),
		connection: c, worker: worker, spool: spool,
		welcomed: make(chan struct{}), acknowledged: make(chan struct{}, 1), chunks: make(chan []*protocol.LogChunk),
	}
	w.holdback = newHoldback(func(attempt uint64) bool { return spool != nil && spool.pendingChunks.has(attempt) })
	w.observe = func(frame *wire.WorkerFrame) {
		if frame.GetGoodbye() != nil {
			w.leaving.Store(true)
		}
	}
	w.pacer = &pacer[*protocol.Downlink, *protocol.Uplink]{
		stream: c, enabled: c.paced, packer: packer, maxPacked: maxDownlink, wake: w.wake, stamp: stampUplink,
		unpack: func(packed []byte) (*protocol.Downlink, error) {
			downlink := &protocol.Downlink{}
			return downlink, packer.Unpack(packed, downlink, maxDownlink, math.MaxInt)
		},
		notify: func(sending bool) { system.Root.Send(worker, &actors.LinkMoving{Peer: w.pid, Sending: sending}) },
	}
	w.positions = w.pacer.positions
	return w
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
	if w.spool != nil {
		helpers.Go(func() { w.fail(w.pump()) })
	}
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
	welcome := sync.OnceFunc(func() { close(w.welcomed) })
	for {
		downlink, err := w.pacer.receive()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(downlink.GetFrames(), func(f *wire.LeaderFrame) bool { return f.GetBody() == nil }) {
			return errors.New("the leader sent a frame of an unknown kind; upgrade this worker")
		}
		for _, frame := range downlink.GetFrames() {
			if frame.GetWelcome() != nil {
				welcome()
			}
			w.system.Root.Send(w.worker, &actors.Received{Peer: w.pid, Frame: frame})
		}
		if stored := downlink.GetLogsStored(); stored > 0 {
			w.stored.Add(stored)
			signal(w.acknowledged)
		}
	}
}

// write sends output a portion at a time, so that the frames of other jobs wait behind little of it.
func (w *workerEnd) write() error {
	var logs []*protocol.LogChunk
	for {
		select {
		case <-w.wake:
		case chunks := <-w.chunks:
			logs = append(logs, chunks...)
			if err := w.sendReleased(); err != nil {
				return err
			}
		case <-w.stopped:
			for frames := w.take(); len(frames) > 0 && w.leaving.Load(); frames = w.take() {
				if err := w.send(w.holdback.filter(frames), nil); err != nil {
					return err
				}
			}
			w.connection.finish()
			return nil
		case <-w.ctx.Done():
			return nil
		}
		count := chunksWithin(logs, w.pacer.portion())
		if err := w.send(w.holdback.filter(w.take()), logs[:count]); err != nil {
			return err
		}
		logs = logs[count:]
		if len(logs) > 0 {
			signal(w.wake)
		} else {
			logs = nil
		}
	}
}

// chunksWithin returns how many chunks from the front it takes to reach that many bytes, including the one that passes
// it.
func chunksWithin(chunks []*protocol.LogChunk, bytes int) (count int) {
	for ; count < len(chunks) && bytes > 0; count++ {
		bytes -= weight(chunks[count])
	}
	return count
}

func (w *workerEnd) sendReleased() error {
	for frame := w.holdback.release(false); frame != nil; frame = w.holdback.release(false) {
		if err := w.send([]*wire.WorkerFrame{frame}, nil); err != nil {
			return err
		}
	}
	return nil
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

// pump moves output from the spool to the writer. It starts only after the welcome, when the leader knows which worker
// the output is from.
func (w *workerEnd) pump() error {
	select {
	case <-w.welcomed:
	case <-w.ctx.Done():
		return nil
	}
	w.spool.setConnected(true)
	defer w.spool.setConnected(false)
	for {
		stored := w.stored.Swap(0)
		chunks, err := w.spool.advance(int(stored))
		if err != nil {
			return err
		}
		if len(chunks) > 0 || stored > 0 {
			select {
			case w.chunks <- chunks:
			case <-w.ctx.Done():
				return nil
			}
		}
		select {
		case <-w.spool.written:
		case <-w.acknowledged:
		case <-w.ctx.Done():
			return nil
		}
	}
}
