package conformance

import (
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Link is a link under test, on a sound network, with probes in place of the worker's actor and the leader's.
type Link struct {
	actors.Link
	Root           *actor.RootContext
	Worker, Leader Probe
	// EndTerm leaves no server that leads.
	EndTerm func()
}

// Probe is an actor whose messages the suite reads.
type Probe struct {
	PID *actor.PID
	// Next waits for its next message, and fails the test if none comes.
	Next func() any
}

// TestLink runs the suite. For each case, with calls test on a new link, and may do so more than once.
func TestLink(t *testing.T, with func(t *testing.T, test func(Link))) {
	for name, test := range map[string]func(*testing.T, Link){
		"frames arrive in order and once":              framesArriveInOrder,
		"the leader's last frames arrive":              leadersLastFramesArrive,
		"a goodbye arrives":                            goodbyeArrives,
		"a poison pill closes it, and is no frame":     poisonPillCloses,
		"a closed connection says nothing more":        closedConnectionIsSilent,
		"a frame of no known kind closes it":           frameOfNoKindCloses,
		"a frame over the limit closes it":             frameOverTheLimitCloses,
		"it ends with the term, and then a dial fails": endsWithTheTerm,
	} {
		t.Run(name, func(t *testing.T) { with(t, func(l Link) { test(t, l) }) })
	}
}

// expect passes over word of a moving transfer, which may come at any time.
func expect[M any](t *testing.T, p Probe) M {
	t.Helper()
	for {
		message := p.Next()
		if _, moving := message.(*actors.LinkMoving); !moving {
			require.IsType(t, *new(M), message)
			return message.(M)
		}
	}
}

func expectFrame(t *testing.T, p Probe, peer *actor.PID, want proto.Message) {
	t.Helper()
	received := expect[*actors.Received](t, p)
	require.True(t, peer.Equal(received.Peer))
	require.True(t, proto.Equal(want, received.Frame), "%v came in place of %v", received.Frame, want)
}

func expectDown(t *testing.T, p Probe, peer *actor.PID) {
	t.Helper()
	down := expect[*actors.LinkDown](t, p)
	require.True(t, down.Peer != nil && peer.Equal(down.Peer), "%v is down in place of %v", down.Peer, peer)
	assert.NotEqual(t, messages.Refusal_CODE_DENIED, messages.CodeOf(down.Err), "that would end the worker")
}

func heartbeat(n uint64) *wire.WorkerFrame {
	return &wire.WorkerFrame{Epoch: 1, Term: 2, Session: 3, Body: &wire.WorkerFrame_Heartbeat{Heartbeat: &wire.Heartbeat{Seen: n}}}
}

func recall(n uint64) *wire.LeaderFrame {
	return &wire.LeaderFrame{Epoch: 1, Term: 2, Session: 3, Body: &wire.LeaderFrame_Actions{Actions: &wire.Actions{Recalls: []uint64{n}}}}
}

// connection is the two PIDs to which the actors send.
type connection struct{ toLeader, toWorker *actor.PID }

// connect dials, says hello and welcomes, as the actors would.
func (l Link) connect(t *testing.T) (c connection) {
	t.Helper()
	l.Dial(l.Worker.PID)
	c.toLeader = expect[*actors.LinkUp](t, l.Worker).Peer
	hello := &wire.Hello{Info: &messages.WorkerInfo{Name: "w", Address: "w.example"}, Heartbeat: &wire.Heartbeat{}}
	l.Root.Send(c.toLeader, &wire.WorkerFrame{Body: &wire.WorkerFrame_Hello{Hello: hello}})
	greeting := expect[*actors.Received](t, l.Leader)
	require.True(t, proto.Equal(hello, greeting.Frame.(*wire.WorkerFrame).GetHello()))
	c.toWorker = greeting.Peer
	welcome := &wire.LeaderFrame{Body: &wire.LeaderFrame_Welcome{Welcome: &wire.Welcome{}}}
	l.Root.Send(c.toWorker, welcome)
	expectFrame(t, l.Worker, c.toLeader, welcome)
	return c
}

func (l Link) expectClosed(t *testing.T, c connection) {
	t.Helper()
	expectDown(t, l.Worker, c.toLeader)
	expectDown(t, l.Leader, c.toWorker)
}

const manyFrames = 500

func framesArriveInOrder(t *testing.T, l Link) {
	c := l.connect(t)
	for n := range uint64(manyFrames) {
		l.Root.Send(c.toLeader, heartbeat(n))
		// A frame that names its sender travels in an envelope.
		l.Root.RequestWithCustomSender(c.toWorker, recall(n), l.Leader.PID)
	}
	for n := range uint64(manyFrames) {
		expectFrame(t, l.Leader, c.toWorker, heartbeat(n))
		expectFrame(t, l.Worker, c.toLeader, recall(n))
	}
	l.Root.Stop(c.toLeader)
	l.expectClosed(t, c)
}

func leadersLastFramesArrive(t *testing.T, l Link) {
	c := l.connect(t)
	for n := range uint64(manyFrames) {
		l.Root.Send(c.toWorker, recall(n))
	}
	l.Root.Stop(c.toWorker)
	for n := range uint64(manyFrames) {
		expectFrame(t, l.Worker, c.toLeader, recall(n))
	}
	l.expectClosed(t, c)
}

func goodbyeArrives(t *testing.T, l Link) {
	c := l.connect(t)
	goodbye := &wire.WorkerFrame{Body: &wire.WorkerFrame_Goodbye{Goodbye: &wire.Goodbye{}}}
	l.Root.Send(c.toLeader, goodbye)
	l.Root.Stop(c.toLeader)
	expectFrame(t, l.Leader, c.toWorker, goodbye)
	l.expectClosed(t, c)
}

func poisonPillCloses(t *testing.T, l Link) {
	c := l.connect(t)
	l.Root.Poison(c.toWorker)
	l.expectClosed(t, c)
}

func closedConnectionIsSilent(t *testing.T, l Link) {
	old := l.connect(t)
	l.Root.Stop(old.toLeader)
	l.Root.Stop(old.toWorker)
	l.expectClosed(t, old)

	c := l.connect(t)
	require.False(t, c.toLeader.Equal(old.toLeader) || c.toWorker.Equal(old.toWorker), "a PID names one connection")
	l.Root.Send(old.toLeader, heartbeat(1))
	l.Root.Send(old.toWorker, recall(1))
	l.Root.Stop(old.toLeader)
	l.Root.Stop(old.toWorker)
	l.Root.Send(c.toLeader, heartbeat(2))
	l.Root.Send(c.toWorker, recall(2))
	expectFrame(t, l.Leader, c.toWorker, heartbeat(2))
	expectFrame(t, l.Worker, c.toLeader, recall(2))
}

func frameOfNoKindCloses(t *testing.T, l Link) {
	c := l.connect(t)
	l.Root.Send(c.toLeader, &wire.WorkerFrame{Term: 1})
	l.expectClosed(t, c)

	c = l.connect(t)
	l.Root.Send(c.toWorker, &wire.LeaderFrame{Term: 1})
	l.expectClosed(t, c)
}

// frameOf gives a worker's frame of exactly this many bytes, which must be some megabytes.
func frameOf(size int) *wire.WorkerFrame {
	checkpoint := &wire.Checkpoint{Value: make([]byte, size)}
	frame := &wire.WorkerFrame{Body: &wire.WorkerFrame_Report{Report: &wire.Report{Checkpoints: []*wire.Checkpoint{checkpoint}}}}
	checkpoint.Value = checkpoint.Value[proto.Size(frame)-size:]
	return frame
}

func frameOverTheLimitCloses(t *testing.T, l Link) {
	c := l.connect(t)
	l.Root.Send(c.toLeader, frameOf(messages.MaxWorkerFrame))
	require.Equal(t, messages.MaxWorkerFrame, proto.Size(expect[*actors.Received](t, l.Leader).Frame))
	l.Root.Send(c.toLeader, frameOf(messages.MaxWorkerFrame+1))
	l.expectClosed(t, c)

	c = l.connect(t)
	assignment := &wire.Assignment{Input: make([]byte, messages.MaxLeaderFrame)}
	l.Root.Send(c.toWorker, &wire.LeaderFrame{Body: &wire.LeaderFrame_Actions{Actions: &wire.Actions{Assignments: []*wire.Assignment{assignment}}}})
	l.expectClosed(t, c)
}

func endsWithTheTerm(t *testing.T, l Link) {
	c := l.connect(t)
	l.EndTerm()
	expectDown(t, l.Worker, c.toLeader)

	l.Dial(l.Worker.PID)
	down := expect[*actors.LinkDown](t, l.Worker)
	assert.Nil(t, down.Peer)
	require.Error(t, down.Err)
	assert.NotEqual(t, messages.Refusal_CODE_DENIED, messages.CodeOf(down.Err), "that would end the worker")
}
