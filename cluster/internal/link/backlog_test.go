package link

import (
	"context"
	"math"
	"testing"
	"testing/synctest"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages/wire"
)

// rawLink is a link to a leader whose actors handle nothing until the test says so. It is for a synctest bubble.
type rawLink struct {
	pipe[protocol.Downlink, protocol.Uplink]
	caughtUp chan struct{}
	ended    chan error
	// toWorker is the leader's end.
	toWorker *actor.PID
	intake   *rpc.Intake
}

func (*rawLink) SendSystemMessage(*actor.PID, any) {}
func (*rawLink) Stop(*actor.PID)                   {}

func (r *rawLink) SendUserMessage(_ *actor.PID, message any) {
	if received, ok := message.(*actors.Received); ok {
		r.toWorker = received.Peer
	}
}

func newRawLink(t *testing.T, system *actor.ActorSystem) *rawLink {
	life, hangUp := context.WithCancel(t.Context())
	mine, theirs := newPipe[protocol.Downlink, protocol.Uplink](life)
	r := &rawLink{pipe: mine, caughtUp: make(chan struct{}), ended: make(chan error, 1)}
	term := &Term{Life: life, CatchUp: func(ctx context.Context, worker string) error {
		assert.Equal(t, "w", worker)
		select {
		case <-r.caughtUp:
		case <-ctx.Done():
		}
		return ctx.Err()
	}}
	term.PID, _ = system.ProcessRegistry.Add(r, system.ProcessRegistry.NextId())
	acceptor := &Acceptor{System: system, Logger: hclog.NewNullLogger(), LeaderView: func() LeaderView { return LeaderView{Term: term} }}
	r.intake = acceptor.intake()
	go func() { r.ended <- acceptor.accept(life, "a test", theirs, interrupts{hangUp, hangUp}) }()
	_, err := r.Receive()
	require.NoError(t, err)
	require.True(t, r.offer(hello("w")))
	return r
}

// offer reports whether the leader's end reads the frame.
func (r *rawLink) offer(frame *wire.WorkerFrame) bool {
	defer synctest.Wait()
	synctest.Wait()
	select {
	case r.out <- &protocol.Uplink{Frames: []*wire.WorkerFrame{frame}}:
		return true
	default:
		return false
	}
}

func TestALinkIsNotReadWhileItsFramesFillTheMailboxes(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	for name, mebibyte := range map[string]*wire.WorkerFrame{
		"a value":       report(&wire.Result{Value: make([]byte, 1<<20)}),
		"empty entries": report(make([]*wire.Result, 1<<20/entryOverhead)...),
	} {
		synctest.Test(t, func(t *testing.T) {
			link, read := newRawLink(t, system), 0
			for ; read < 100 && link.offer(mebibyte); read++ {
				if read < maxBacklogged>>20-1 {
					require.True(t, link.offer(heartbeat()), "a heartbeat waits for no actor")
				}
			}
			assert.Equal(t, maxBacklogged>>20, read, name)
			link.caughtUp <- struct{}{}
			assert.True(t, link.offer(heartbeat()), name)
		})
	}
}

// isFree reports whether nobody holds any of the room for the largest messages.
func isFree(budget *inflight.Budget) bool {
	synctest.Wait()
	room, err := budget.Try(math.MaxInt)
	room.Release()
	return err == nil
}

func TestAWriteHoldsRoomUntilItIsHandledOrItsLinkEnds(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		link := newRawLink(t, system)
		packed, err := new(rpc.Packer).Pack(&protocol.Uplink{Frames: []*wire.WorkerFrame{report(&wire.Result{Value: make([]byte, 5<<20)})}})
		require.NoError(t, err)
		write := &protocol.Uplink{Pacing: &protocol.Pacing{Piece: packed, LastPiece: true}}
		require.NoError(t, link.Send(write))
		require.False(t, isFree(link.intake.Decoded))
		link.caughtUp <- struct{}{}
		require.True(t, isFree(link.intake.Decoded))

		require.NoError(t, link.Send(write))
		require.NoError(t, link.Send(&protocol.Uplink{Pacing: &protocol.Pacing{Piece: make([]byte, 5<<20)}}))
		require.False(t, isFree(link.intake.Arriving))
		require.NoError(t, link.Send(&protocol.Uplink{}))
		require.ErrorContains(t, <-link.ended, "unknown kind")
		require.True(t, isFree(link.intake.Arriving) && isFree(link.intake.Inflated) && isFree(link.intake.Decoded))
	})
}

func TestAWriteForWhichThereIsNoRoomEndsItsLinkSoThatTheWorkerTriesAgain(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		link := newRawLink(t, system)
		_, err := link.intake.Arriving.Try(math.MaxInt)
		require.NoError(t, err)
		require.True(t, link.offer(heartbeat()))
		require.NoError(t, link.Send(&protocol.Uplink{Pacing: &protocol.Pacing{Piece: make([]byte, 5<<20)}}))
		require.True(t, inflight.IsBusy(<-link.ended))
	})
}

func TestAWorkerThatStopsReadingIsCutOff(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		link := newRawLink(t, system)
		system.Root.Send(link.toWorker, actions(&wire.Actions{}))
		assert.True(t, link.offer(heartbeat()))
		assert.ErrorContains(t, <-link.ended, "limit of 30s to read")
	})
}

func TestSmallFramesCountTowardsFallingBehind(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	e := newEnd[*wire.WorkerFrame](t.Context(), system, 1<<20)
	defer e.unregister()
	for range queuedFrames << 20 / frameOverhead {
		system.Root.Send(e.pid, heartbeat())
	}
	assert.ErrorContains(t, context.Cause(e.ctx), "4 MiB behind")
}
