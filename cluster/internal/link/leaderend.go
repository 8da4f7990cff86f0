package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/shipping"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// lastFramesTimeout is how long the last frames of a connection may take to get out.
const lastFramesTimeout = time.Second

// leaderEnd is the leader's end of one connection.
type leaderEnd struct {
	*end[*wire.LeaderFrame]
	acceptor   *Acceptor
	leaderView LeaderView // Only the writing goroutine may use leaderView. The others use term.
	term       *Term
	pacer      *pacer[*protocol.Uplink, *protocol.Downlink]
	from       string
	receiver   *shipping.Receiver
	backlog    *backlog
	// room is what the write that is being read takes.
	room *inflight.Room
	// name is the worker's name, once it has said hello.
	name atomic.Pointer[string]
}

func newLeaderEnd(ctx context.Context, a *Acceptor, leaderView LeaderView, s stream[protocol.Uplink, protocol.Downlink], from string) *leaderEnd {
	l := &leaderEnd{acceptor: a, leaderView: leaderView, term: leaderView.Term, from: from, backlog: newBacklog()}
	l.end = newEnd[*wire.LeaderFrame](ctx, a.System, messages.MaxLeaderFrame)
	l.name.Store(new(""))
	l.room = new(inflight.Room)
	if remote, is := s.(*remoteStream); is {
		l.room = &remote.room
	}
	l.receiver = shipping.NewReceiver(shipping.Destination{Store: a.StoreLog, Serve: l.term.Serve, Logger: a.Logger}, l.wakeWriter)
	l.pacer = &pacer[*protocol.Uplink, *protocol.Downlink]{
		stream: impatient{s, l.fail}, packer: &a.packer, wake: l.wake, stamp: stampDownlink,
		pieces: inflight.Buffer{Budget: a.intake().Arriving, Most: maxUplink},
		unpack: func(packed *inflight.Buffer) (uplink *protocol.Uplink, err error) {
			l.room.Release() // The last piece has been copied.
			uplink = &protocol.Uplink{}
			*l.room, err = a.intake().Unpack(l.ctx, packed, uplink)
			return uplink, err
		},
		notify: func(sending bool) { a.System.Root.Send(l.term.PID, &actors.LinkMoving{Peer: l.pid, Sending: sending}) },
	}
	l.positions = l.pacer.positions
	return l
}

func stampDownlink(downlink *protocol.Downlink, pacing *protocol.Pacing) *protocol.Downlink {
	if downlink == nil {
		downlink = &protocol.Downlink{}
	}
	downlink.Pacing = pacing
	return downlink
}

// run serves the connection, and returns once nothing uses the stream. Its error is to be sent to the worker.
func (l *leaderEnd) run(interrupt interrupts) error {
	defer l.unregister()
	defer context.AfterFunc(l.term.Life, func() { l.fail(errNotLeading()) })()
	written := make(chan struct{})
	var helpers sync.WaitGroup
	helpers.Go(func() {
		l.fail(l.read())
		l.acceptor.System.Root.Send(l.term.PID, &actors.LinkDown{Peer: l.pid, Err: context.Cause(l.ctx)})
	})
	helpers.Go(func() { l.fail(l.receiver.Run(l.ctx)) })
	helpers.Go(func() { l.fail(l.backlog.drain(l.ctx, l.awaitActors)) })
	helpers.Go(func() {
		select {
		case <-l.stopped:
		case <-l.ctx.Done():
			interrupt.receive()
		}
		select {
		case <-written:
		case <-time.After(lastFramesTimeout):
			l.fail(errStopped)
			interrupt.send()
		}
		interrupt.receive()
	})
	l.fail(l.write())
	close(written)
	helpers.Wait()
	l.pacer.pieces.Release()
	l.room.Release()
	releaseAll(l.backlog.takeRooms())

	cause := context.Cause(l.ctx)
	if errors.Is(cause, errStopped) || errors.Is(cause, io.EOF) {
		return nil
	}
	if messages.CodeOf(cause) == messages.Refusal_CODE_INVALID || inflight.IsBusy(cause) {
		l.acceptor.Logger.Warn("closed a worker's link", "from", l.from, "error", cause)
	}
	return cause
}

func (l *leaderEnd) read() error {
	for {
		uplink, err := l.pacer.receive()
		if code := connect.CodeOf(err); code == connect.CodeInvalidArgument || code == connect.CodeResourceExhausted {
			return badFrame("%v", err)
		} else if err != nil {
			return err
		}
		if len(uplink.GetFrames())+len(uplink.GetLogs()) == 0 && uplink.GetPacing() == nil {
			return badFrame("it is of an unknown kind")
		}
		for _, frame := range uplink.GetFrames() {
			size := proto.Size(frame)
			if err := l.admit(frame, size); err != nil {
				return err
			}
			if frame, err = l.checkOutputs(frame); err != nil {
				return err
			}
			l.acceptor.System.Root.Send(l.term.PID, &actors.Received{Peer: l.pid, Frame: frame})
			if err := l.backlog.add(l.ctx, frame, size); err != nil {
				return err
			}
		}
		if err := l.receiver.Add(uplink.GetLogs()); err != nil {
			return err
		}
		if len(uplink.GetFrames()) > 0 {
			l.backlog.keep(l.room)
		}
		l.room.Release()
	}
}

func (l *leaderEnd) admit(frame *wire.WorkerFrame, size int) error {
	switch {
	case frame.GetBody() == nil:
		return badFrame("it is of an unknown kind")
	case size > messages.MaxWorkerFrame:
		return badFrame("%d bytes is over the limit of %d MiB", size, messages.MaxWorkerFrame>>20)
	case frame.GetHello() != nil:
		return l.introduce(frame.GetHello())
	}
	return nil
}

// checkOutputs turns a success into a failure if its staged outputs may have been removed on the result's way here. It
// changes a copy, since a worker in this process still has the frame.
func (l *leaderEnd) checkOutputs(frame *wire.WorkerFrame) (*wire.WorkerFrame, error) {
	checked := frame
	for i, result := range frame.GetReport().GetResults() {
		if len(result.GetOutputs()) == 0 || l.term.Vouch == nil || l.term.Vouch(l.ctx, result) {
			continue
		}
		if l.ctx.Err() != nil {
			return nil, context.Cause(l.ctx)
		}
		if checked == frame {
			checked = proto.CloneOf(frame)
		}
		failure := checked.GetReport().GetResults()[i]
		failure.Outcome = messages.Outcome_OUTCOME_FAILED
		failure.Error = "its result took so long to reach a new leader that its outputs may have been removed; retry it"
		failure.Value, failure.Outputs, failure.ReuseKey = nil, nil, nil
		failure.Reused = false
	}
	return checked, nil
}

func (l *leaderEnd) introduce(hello *wire.Hello) error {
	name := hello.GetInfo().GetName()
	if earlier := *l.name.Load(); earlier != "" && earlier != name {
		return badFrame("a link carries one worker, and this one has changed its name")
	}
	l.name.Store(&name)
	l.receiver.Introduce(hello)
	return nil
}

func badFrame(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, "bad frame: "+format, args...)
}

// awaitActors returns once the frames that were read before it have been handled.
func (l *leaderEnd) awaitActors() error {
	return l.term.CatchUp(l.ctx, *l.name.Load())
}

func (l *leaderEnd) write() error {
	for {
		var roster *protocol.Roster
		select {
		case <-l.wake:
		case <-l.leaderView.Changed:
			l.leaderView = l.acceptor.LeaderView()
			roster = l.leaderView.Roster
		case <-l.stopped:
			for frames := l.take(); len(frames) > 0; frames = l.take() {
				if err := l.send(&protocol.Downlink{Frames: frames}); err != nil {
					return err
				}
			}
			return errStopped
		case <-l.ctx.Done():
			return nil
		}
		downlink := &protocol.Downlink{Frames: l.take(), LogsStored: l.receiver.TakeStored(), Roster: roster}
		if err := l.send(downlink); err != nil {
			return err
		}
	}
}

func (l *leaderEnd) send(downlink *protocol.Downlink) error {
	if len(downlink.Frames) == 0 && downlink.LogsStored == 0 && downlink.Roster == nil {
		return l.pacer.sendUrgent(downlink)
	}
	l.receiver.Note(downlink.Frames)
	if sent, err := l.pacer.sendIfRoom(downlink); sent {
		return err
	}
	divide := divider[*wire.LeaderFrame](waitingAttempts{}.divide)
	var rest []*wire.LeaderFrame
	downlink.Frames, rest = divide.all(downlink.Frames)
	if err := l.pacer.sendUrgent(downlink); err != nil || len(rest) == 0 {
		return err
	}
	return l.withoutRepeats(rest, func() error {
		return l.pacer.sendInPieces(l.ctx, &protocol.Downlink{Frames: rest}, func() *protocol.Downlink {
			frames := l.takeUrgent(divide)
			l.receiver.Note(frames)
			return &protocol.Downlink{Frames: frames, LogsStored: l.receiver.TakeStored()}
		})
	})
}

// impatient disconnects a worker that has stopped reading. Nothing else would, as long as its heartbeats keep arriving.
type impatient struct {
	stream[protocol.Uplink, protocol.Downlink]
	fail context.CancelCauseFunc
}

func (i impatient) Send(downlink *protocol.Downlink) error {
	allowed := rpc.Allowance(sizeOf(downlink))
	stalled := time.AfterFunc(allowed, func() {
		i.fail(fmt.Errorf("the worker is over the limit of %v to read what it was sent", allowed))
	})
	defer stalled.Stop()
	return i.stream.Send(downlink)
}
