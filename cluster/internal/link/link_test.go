package link

import (
	"context"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/shipping"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// probe is an actor that a test reads the messages of.
type probe struct {
	pid      *actor.PID
	messages chan any
}

func newProbe(system *actor.ActorSystem) probe {
	p := probe{messages: make(chan any, 1<<16)}
	p.pid = system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch message := ctx.Message().(type) {
		case *actor.Started, *actors.LinkMoving:
		default:
			p.messages <- message
		}
	}))
	return p
}

func expect[M any](t testing.TB, p probe) M {
	t.Helper()
	select {
	case message := <-p.messages:
		require.IsType(t, *new(M), message)
		return message.(M)
	case <-time.After(time.Minute):
		require.FailNow(t, "no message came")
		panic("unreachable")
	}
}

// bench is a leader's end of the link, with probes for actors. Attempt 7 is worker w's, by the leader's records.
type bench struct {
	system         *actor.ActorSystem
	leader, worker probe
	endTerm        func()
	// stored takes each chunk that the leader stores, so a test that does not read it is a stalled disk.
	stored           chan *protocol.LogChunk
	local, networked Route
}

func newBench(t testing.TB) *bench {
	b := &bench{system: actors.NewSystem(hclog.NewNullLogger()), stored: make(chan *protocol.LogChunk)}
	b.leader, b.worker = newProbe(b.system), newProbe(b.system)
	term := &Term{PID: b.leader.pid, Serve: func(_ context.Context, request proto.Message, send func(proto.Message) error) error {
		attempts := []*messages.Attempt{{Id: 7, Worker: "w"}, {Id: 8, Worker: "other"}}
		return send(&messages.ListJobsResponse{Jobs: []*messages.Job{{State: messages.State_STATE_RUNNING, Attempts: attempts}}})
	}}
	term.CatchUp = func(context.Context, string) error { return nil }
	term.Life, b.endTerm = context.WithCancel(t.Context())
	acceptor := &Acceptor{
		System: b.system, Logger: hclog.NewNullLogger(),
		LeaderView: func() LeaderView { return LeaderView{Term: term} },
		StoreLog: func(chunk *protocol.LogChunk) error {
			select {
			case b.stored <- chunk:
			case <-term.Life.Done():
			}
			return nil
		},
	}

	keys, err := credentials.NewKeys()
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(acceptor.Handler())
	server.EnableHTTP2 = true
	server.TLS, _, err = keys.Issue()
	require.NoError(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)
	book, err := rpc.NewAddressBook([]string{server.Listener.Addr().String()})
	require.NoError(t, err)
	b.local = Route{Local: acceptor, Host: "127.0.0.1"}
	b.networked = Route{Dialer: rpc.TokenDialer(keys.Token(credentials.Worker, nil)), AddressBook: book}
	return b
}

func testSpool(t testing.TB) *shipping.Spool {
	spool, err := shipping.NewSpool("", hclog.NewNullLogger())
	require.NoError(t, err)
	return spool
}

// overBoth runs a test over the network and within the process.
func overBoth(t *testing.T, test func(*testing.T, *bench, Route)) {
	t.Run("network", func(t *testing.T) {
		b := newBench(t)
		test(t, b, b.networked)
	})
	t.Run("local", func(t *testing.T) {
		b := newBench(t)
		test(t, b, b.local)
	})
}

func hello(name string) *wire.WorkerFrame {
	return &wire.WorkerFrame{Body: &wire.WorkerFrame_Hello{Hello: &wire.Hello{
		Info: &messages.WorkerInfo{Name: name}, Heartbeat: &wire.Heartbeat{},
	}}}
}

func heartbeat() *wire.WorkerFrame {
	return &wire.WorkerFrame{Body: &wire.WorkerFrame_Heartbeat{Heartbeat: &wire.Heartbeat{}}}
}

func report(results ...*wire.Result) *wire.WorkerFrame {
	return &wire.WorkerFrame{Body: &wire.WorkerFrame_Report{Report: &wire.Report{Results: results}}}
}

func actions(a *wire.Actions) *wire.LeaderFrame {
	return &wire.LeaderFrame{Body: &wire.LeaderFrame_Actions{Actions: a}}
}

func (b *bench) nextFrame(t testing.TB) *wire.WorkerFrame {
	t.Helper()
	return expect[*actors.Received](t, b.leader).Frame.(*wire.WorkerFrame)
}

// connect gives both ends of a link on which worker w has been welcomed.
func (b *bench) connect(t testing.TB, route Route, spool *shipping.Spool) (toLeader, toWorker *actor.PID) {
	dialer := NewDialer(b.system, route, spool)
	t.Cleanup(dialer.Close)
	dialer.Dial(b.worker.pid)
	toLeader = expect[*actors.LinkUp](t, b.worker).Peer
	b.system.Root.Send(toLeader, hello("w"))
	greeting := expect[*actors.Received](t, b.leader)
	require.Equal(t, "127.0.0.1", greeting.Frame.(*wire.WorkerFrame).GetHello().Info.Address)
	b.system.Root.Send(greeting.Peer, &wire.LeaderFrame{Body: &wire.LeaderFrame_Welcome{Welcome: &wire.Welcome{}}})
	expect[*actors.Received](t, b.worker)
	return toLeader, greeting.Peer
}

func TestFramesSentBeforeAStopArriveInOrder(t *testing.T) {
	overBoth(t, func(t *testing.T, b *bench, route Route) {
		_, toWorker := b.connect(t, route, nil)
		for i := range uint64(1000) {
			b.system.Root.Send(toWorker, actions(&wire.Actions{Acknowledged: []uint64{i}}))
		}
		b.system.Root.Stop(toWorker)
		for i := range uint64(1000) {
			frame := expect[*actors.Received](t, b.worker).Frame.(*wire.LeaderFrame)
			require.Equal(t, []uint64{i}, frame.GetActions().Acknowledged)
		}
		expect[*actors.LinkDown](t, b.worker)
		assert.Equal(t, toWorker, expect[*actors.LinkDown](t, b.leader).Peer)
	})
}

func TestAGoodbyeGetsOutBeforeTheLinkCloses(t *testing.T) {
	overBoth(t, func(t *testing.T, b *bench, route Route) {
		toLeader, _ := b.connect(t, route, nil)
		b.system.Root.Send(toLeader, &wire.WorkerFrame{Body: &wire.WorkerFrame_Goodbye{Goodbye: &wire.Goodbye{}}})
		b.system.Root.Stop(toLeader)
		assert.NotNil(t, b.nextFrame(t).GetGoodbye())
		expect[*actors.LinkDown](t, b.leader)
	})
}

func TestLinksCloseWithTheTerm(t *testing.T) {
	overBoth(t, func(t *testing.T, b *bench, route Route) {
		b.connect(t, route, nil)
		b.endTerm()
		assert.Equal(t, messages.Refusal_CODE_UNAVAILABLE, messages.CodeOf(expect[*actors.LinkDown](t, b.worker).Err))
	})
}

func TestAResultWaitsForItsLogAndNothingElseDoes(t *testing.T) {
	overBoth(t, func(t *testing.T, b *bench, route Route) {
		spool := testSpool(t)
		toLeader, _ := b.connect(t, route, spool)
		output := spool.Open(&wire.Assignment{Attempt: 7})
		require.NoError(t, output.Write(false, []byte("hello")))
		b.system.Root.Send(toLeader, report(&wire.Result{Attempt: 7, LogBytes: output.Close()}, &wire.Result{Attempt: 9}))
		b.system.Root.Send(toLeader, heartbeat())

		early := b.nextFrame(t).GetReport().Results
		require.Len(t, early, 1)
		assert.EqualValues(t, 9, early[0].Attempt)
		assert.NotNil(t, b.nextFrame(t).GetHeartbeat())
		assert.Equal(t, "hello", string((<-b.stored).Data))
		assert.EqualValues(t, 7, b.nextFrame(t).GetReport().Results[0].Attempt)
	})
}

func TestOutputOfManyWindowsArrivesWholeAndInOrder(t *testing.T) {
	overBoth(t, func(t *testing.T, b *bench, route Route) {
		spool := testSpool(t)
		b.connect(t, route, spool)
		output := spool.Open(&wire.Assignment{Attempt: 7})
		require.NoError(t, output.Write(false, []byte{0}))
		<-b.stored

		const size = 8 * shipping.Window
		var job sync.WaitGroup
		job.Go(func() { assert.NoError(t, output.Write(false, make([]byte, size))) })
		for next := int64(1); next <= size; {
			chunk := <-b.stored
			require.False(t, chunk.Stderr)
			require.Equal(t, next, chunk.Offset)
			next += int64(len(chunk.Data))
		}
		job.Wait()
	})
}

func TestTheLeaderStoresTheLogOfAnAttemptThatItAssignedOverTheLink(t *testing.T) {
	b, spool := newBench(t), testSpool(t)
	_, toWorker := b.connect(t, b.networked, spool)
	b.system.Root.Send(toWorker, actions(&wire.Actions{Assignments: []*wire.Assignment{{Attempt: 5, Workflow: 1}}}))
	expect[*actors.Received](t, b.worker)
	require.NoError(t, spool.Open(&wire.Assignment{Attempt: 6, Workflow: 1}).Write(false, []byte("nobody's")))
	require.NoError(t, spool.Open(&wire.Assignment{Attempt: 5, Workflow: 1}).Write(false, []byte("assigned")))
	assert.Equal(t, "assigned", string((<-b.stored).Data))
}

func TestABadFrameClosesItsOwnLinkOnly(t *testing.T) {
	raw := func(encoded string) *protocol.Uplink {
		uplink := &protocol.Uplink{}
		uplink.ProtoReflect().SetUnknown([]byte(encoded))
		return uplink
	}
	frames := func(frames ...*wire.WorkerFrame) *protocol.Uplink { return &protocol.Uplink{Frames: frames} }
	sized := func(size int) *protocol.Uplink { return frames(report(&wire.Result{Value: make([]byte, size)})) }
	logs := func(chunk *protocol.LogChunk) *protocol.Uplink {
		return &protocol.Uplink{Logs: []*protocol.LogChunk{chunk}}
	}
	packed := func(uplink *protocol.Uplink) *protocol.Uplink {
		piece, err := new(rpc.Packer).Pack(uplink)
		require.NoError(t, err)
		return &protocol.Uplink{Pacing: &protocol.Pacing{Piece: piece, LastPiece: true}}
	}

	b := newBench(t)
	toLeader, _ := b.connect(t, b.networked, nil)
	for words, uplink := range map[string]*protocol.Uplink{
		"unmarshal":           raw("\x0a\x7fcut short"),
		"unknown kind":        raw("\x7a\x00"),
		"of an unknown":       frames(&wire.WorkerFrame{Term: 1}),
		"limit of 16 MiB":     sized(messages.MaxWorkerFrame),
		"after decompression": sized(2 * messages.MaxWorkerFrame),
		"once decoded":        frames(report(make([]*wire.Result, 1<<20)...)),
		"changed its name":    frames(hello("one"), hello("two")),
		"before the worker":   logs(&protocol.LogChunk{Attempt: 7}),
		"were not sent":       {Pacing: &protocol.Pacing{Received: 1}},
		"magic number":        {Pacing: &protocol.Pacing{Piece: []byte("not zstd"), LastPiece: true}},
		"decompression too":   packed(sized(2 * messages.MaxWorkerFrame)),
		"so many values":      packed(frames(report(make([]*wire.Result, 1<<20)...))),
		"offset -1":           logs(&protocol.LogChunk{Offset: -1}),
		"unacknowledged":      logs(&protocol.LogChunk{Data: make([]byte, shipping.Window)}),
	} {
		c, err := overNetwork(t.Context(), b.networked.Dialer, b.networked.AddressBook, b.networked.AddressBook.Addresses()[0])
		require.NoError(t, err)
		require.NoError(t, c.await(t.Context(), "", nil))
		require.NoError(t, c.Send(uplink))
		_, err = c.Receive()
		c.Close()
		assert.ErrorContains(t, err, words)
		assert.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), words)
		if len(uplink.Frames) > 1 {
			b.nextFrame(t)
		}
		expect[*actors.LinkDown](t, b.leader)
	}
	b.system.Root.Send(toLeader, heartbeat())
	assert.NotNil(t, b.nextFrame(t).GetHeartbeat())
}

func TestAPeerThatFallsTooFarBehindIsCutOff(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	e := newEnd[*wire.WorkerFrame](t.Context(), system, 1<<20)
	defer e.unregister()
	frame := report(&wire.Result{Value: make([]byte, 1<<20-2*frameOverhead)})
	for range queuedFrames {
		system.Root.Send(e.pid, frame)
	}
	require.NoError(t, e.ctx.Err())
	system.Root.Send(e.pid, frame)
	assert.ErrorContains(t, context.Cause(e.ctx), "4 MiB behind")
}

// BenchmarkJobs sends assignments down a link in frames of a hundred, and their results back.
func BenchmarkJobs(t *testing.B) {
	const frameSize, inFlight = 100, 20
	b := newBench(t)
	toLeader, toWorker := b.connect(t, b.networked, nil)
	down, up := &wire.Actions{}, report()
	for i := range uint64(frameSize) {
		down.Assignments = append(down.Assignments, &wire.Assignment{Attempt: i, Workflow: 1, Step: "step", Function: "square", Input: []byte("7")})
		down.Acknowledged = append(down.Acknowledged, i)
		up.GetReport().Results = append(up.GetReport().Results, &wire.Result{Attempt: i, Value: []byte("49"), RunningNanos: 1000})
	}
	for t.Loop() {
		for range inFlight {
			b.system.Root.Send(toWorker, actions(down))
		}
		for range inFlight {
			<-b.worker.messages
			b.system.Root.Send(toLeader, up)
		}
		for range inFlight {
			<-b.leader.messages
		}
	}
	t.ReportMetric(float64(t.N*frameSize*inFlight)/t.Elapsed().Seconds(), "jobs/s")
}
