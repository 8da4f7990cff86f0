package link

import (
	"context"
	"crypto/rand"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages/wire"
)

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// newPacedLink is a raw link whose worker has taken up the offer to pace it.
func newPacedLink(t *testing.T, system *actor.ActorSystem) *rawLink {
	link := newRawLink(t, system)
	require.NoError(t, link.Send(&protocol.Uplink{Pacing: &protocol.Pacing{}}))
	synctest.Wait()
	return link
}

// drain gives what the leader's end sends until it waits.
func (r *rawLink) drain() (downlinks []*protocol.Downlink) {
	for {
		synctest.Wait()
		select {
		case downlink := <-r.in:
			downlinks = append(downlinks, downlink)
		default:
			return downlinks
		}
	}
}

// readAll plays a worker that has been sent these writes, and takes a second over each receipt. It gives what arrives.
func (r *rawLink) readAll(t *testing.T, downlinks []*protocol.Downlink) (arrived []*wire.Actions) {
	packed := inflight.Buffer{Most: maxDownlink}
	for downlinks = append(downlinks, r.drain()...); len(downlinks) > 0; downlinks = r.drain() {
		var position uint64
		for _, downlink := range downlinks {
			position = max(position, downlink.Pacing.Sent)
			require.NoError(t, packed.Append(downlink.Pacing.Piece))
			if downlink.Pacing.LastPiece {
				var err error
				downlink, err = newDownlinkUnpacker()(&packed)
				require.NoError(t, err)
			}
			for _, frame := range downlink.Frames {
				arrived = append(arrived, frame.GetActions())
			}
		}
		time.Sleep(time.Second)
		require.NoError(t, r.Send(&protocol.Uplink{Pacing: &protocol.Pacing{Received: position}}))
	}
	return arrived
}

func TestMailThatHasJustCrossedASlowLinkIsNotSentAgainAtOnce(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	output := func(round uint64) *wire.LeaderFrame {
		return actions(&wire.Actions{Mail: []*wire.Mail{{Kind: wire.Mail_KIND_OUTPUT, Round: round, Value: noise(200_000)}}})
	}
	synctest.Test(t, func(t *testing.T) {
		link := newPacedLink(t, system)
		system.Root.Send(link.toWorker, output(1))
		first := link.drain()
		system.Root.Send(link.toWorker, output(1))
		assert.Len(t, link.readAll(t, first), 1, "while it is being sent")
		system.Root.Send(link.toWorker, output(1))
		assert.Empty(t, link.readAll(t, nil), "just after")
		time.Sleep(time.Minute)
		for _, round := range []uint64{1, 2} {
			system.Root.Send(link.toWorker, output(round))
			assert.Len(t, link.readAll(t, nil), 1, "round %d, later", round)
		}
	})
}

func TestOrdersOvertakeALargeAssignmentUnlessTheyAreAboutIt(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		link := newPacedLink(t, system)
		large, lease := &wire.Assignment{Attempt: 2, Input: noise(1 << 20)}, &wire.Lease{Attempts: []uint64{1}}
		system.Root.Send(link.toWorker, actions(&wire.Actions{Assignments: []*wire.Assignment{large}, Lease: lease}))
		downlinks := link.drain()
		system.Root.Send(link.toWorker, actions(&wire.Actions{Assignments: []*wire.Assignment{{Attempt: 3}}}))
		system.Root.Send(link.toWorker, actions(&wire.Actions{Aborts: []*wire.Abort{{Attempt: 1}, {Attempt: 2}}, Recalls: []uint64{3}}))
		system.Root.Send(link.toWorker, actions(&wire.Actions{}))

		arrived := link.readAll(t, downlinks)
		expected := []*wire.Actions{
			{Lease: lease},
			{Aborts: []*wire.Abort{{Attempt: 1}}},
			{},
			{Assignments: []*wire.Assignment{large}},
			{Assignments: []*wire.Assignment{{Attempt: 3}}},
			{Aborts: []*wire.Abort{{Attempt: 2}}, Recalls: []uint64{3}},
		}
		require.Len(t, arrived, len(expected))
		for i := range expected {
			assert.True(t, proto.Equal(expected[i], arrived[i]), "frame %d", i)
		}
	})
}

func TestAPacedWorkerThatSendsNoReceiptsIsCutOff(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		link, start := newPacedLink(t, system), time.Now()
		system.Root.Send(link.toWorker, actions(&wire.Actions{Assignments: []*wire.Assignment{{Input: noise(1 << 20)}}}))
		sent := 0
		for _, downlink := range link.drain() {
			sent += len(downlink.Pacing.Piece)
		}
		assert.LessOrEqual(t, sent, minWindow)
		assert.ErrorIs(t, <-link.ended, errStalled)
		assert.Equal(t, stallLimit, time.Since(start))
	})
}

func TestAReleasedWorkerIsSentNoPieces(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		link, frame := newRawLink(t, system), actions(&wire.Actions{Assignments: []*wire.Assignment{{Input: noise(1 << 20)}}})
		system.Root.Send(link.toWorker, frame)
		downlinks := link.drain()
		require.Len(t, downlinks, 1)
		assert.True(t, proto.Equal(&protocol.Downlink{Frames: []*wire.LeaderFrame{frame}}, downlinks[0]))
	})
}

func TestAReleasedLeaderIsSentNoPieces(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	life, hangUp := context.WithCancel(t.Context())
	mine, leader := newPipe[protocol.Downlink, protocol.Uplink](life)
	c := &connection{stream: mine, remote: true, finish: hangUp, abort: hangUp, explain: func(err error) error { return err }}
	go func() { assert.NoError(t, leader.Send(&protocol.Downlink{Accepted: true})) }()
	require.NoError(t, c.await(life, "", nil))
	end, ended := newWorkerEnd(system, c, newProbe(system).pid, nil, new(rpc.Packer)), make(chan error)
	go func() { ended <- end.run(life) }()

	frame := report(&wire.Result{Value: noise(1 << 20)})
	system.Root.Send(end.pid, frame)
	uplink, err := leader.Receive()
	require.NoError(t, err)
	assert.True(t, proto.Equal(&protocol.Uplink{Frames: []*wire.WorkerFrame{frame}}, uplink))
	hangUp()
	assert.Error(t, <-ended)
}
