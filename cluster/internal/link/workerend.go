package link

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// workerEnd is the worker's end of one connection.
type workerEnd struct {
	*end[*wire.WorkerFrame]
	connection *connection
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

func newWorkerEnd(system *actor.ActorSystem, c *connection, worker *actor.PID, spool *Spool) *workerEnd {
	w := &workerEnd{
		end:        newEnd[*wire.WorkerFrame](context.Background(), system, messages.MaxWorkerFrame),
		connection: c, worker: worker, spool: spool,
		welcomed: make(chan struct{}), acknowledged: make(chan struct{}, 1), chunks: make(chan []*protocol.LogChunk),
	}
	w.holdback = newHoldback(func(attempt uint64) bool { return spool != nil && spool.debts.owes(attempt) })
	w.observe = func(frame *wire.WorkerFrame) {
		if frame.GetGoodbye() != nil {
			w.leaving.Store(true)
		}
	}
	return w
}

// run returns why the connection ended, once nothing uses it. When life ends it closes as if the actor had asked.
func (w *workerEnd) run(life context.Context) error {
	defer w.unregister()
	defer context.AfterFunc(life, w.stop)()
	w.system.Root.Send(w.worker, &actors.LinkUp{Peer: w.pid})
	var helpers sync.WaitGroup
	helpers.Go(func() { w.fail(w.read()) })
	helpers.Go(w.write)
	if w.spool != nil {
		helpers.Go(func() { w.fail(w.pump()) })
	}
	select {
	case <-w.ctx.Done():
	case <-w.stopped:
	}
	// Only a goodbye is worth waiting for: otherwise the leader is silent, and a new one is wanted at once.
	if w.leaving.Load() {
		select {
		case <-w.ctx.Done():
		case <-time.After(farewell):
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
		downlink, err := w.connection.Receive()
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

// write leaves it to the reader to say why a write failed.
func (w *workerEnd) write() {
	for {
		uplink := &protocol.Uplink{}
		select {
		case <-w.wake:
		case uplink.Logs = <-w.chunks:
			if !w.sendReleased() {
				return
			}
		case <-w.stopped:
			for frames := w.take(); len(frames) > 0 && w.leaving.Load(); frames = w.take() {
				if w.connection.Send(&protocol.Uplink{Frames: w.holdback.filter(frames)}) != nil {
					return
				}
			}
			w.connection.finish()
			return
		case <-w.ctx.Done():
			return
		}
		uplink.Frames = w.holdback.filter(w.take())
		if len(uplink.Frames)+len(uplink.Logs) > 0 && w.connection.Send(uplink) != nil {
			return
		}
	}
}

func (w *workerEnd) sendReleased() bool {
	for frame := w.holdback.release(false); frame != nil; frame = w.holdback.release(false) {
		if w.connection.Send(&protocol.Uplink{Frames: []*wire.WorkerFrame{frame}}) != nil {
			return false
		}
	}
	return true
}

// pump moves output from the spool to the writer, from when the leader knows whose it is.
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
