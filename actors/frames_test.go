package actors_test

import (
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/btree"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
)

// instant is a world in which time stands still and commits take none, and a peer that hears nothing.
type instant struct{ btree.Map[string, []byte] }

func (*instant) Now() time.Time                         { return time.Unix(1e9, 0) }
func (*instant) After(time.Duration, func()) func()     { return func() {} }
func (w *instant) View(f func(actors.View) error) error { return f(w) }
func (*instant) SendUserMessage(*actor.PID, any)        {}
func (*instant) SendSystemMessage(*actor.PID, any)      {}
func (*instant) Stop(*actor.PID)                        {}

func (w *instant) Get(key []byte) []byte {
	value, _ := w.Map.Get(string(key))
	return value
}

func (w *instant) Scan(from, to []byte, visit func(key, value []byte) bool) {
	w.Ascend(string(from), func(key string, value []byte) bool { return key < string(to) && visit([]byte(key), value) })
}

func (w *instant) Commit(batch *messages.Batch, done func(error)) {
	for _, write := range batch.Writes {
		if w.Set(string(write.Key), append([]byte{}, write.Value...)); write.Delete {
			w.Delete(string(write.Key))
		}
	}
	done(nil)
}

func joinFrames(frames ...*messages.WorkerFrame) (joined []byte) {
	for _, frame := range frames {
		frame.Session = max(frame.Session, 1)
		data, _ := proto.Marshal(frame)
		joined = protowire.AppendBytes(joined, data)
	}
	return joined
}

// FuzzWorkerFrames gives a leader with work to hand out whatever a worker might send. No actor may panic.
func FuzzWorkerFrames(f *testing.F) {
	const first = 1<<40 + 1
	beat := &messages.Heartbeat{Quality: 1, Accepting: true}
	info := &messages.WorkerInfo{Name: "w", Instance: 1, Slots: 9, Commands: true, Functions: []string{"f"}, Capacity: &messages.Resources{MilliCpus: 9000, GpuIds: []string{"0"}}}
	hello := &messages.WorkerFrame{Body: &messages.WorkerFrame_Hello{Hello: &messages.Hello{Info: info, Heartbeat: beat}}}
	report := func(r *messages.Report) *messages.WorkerFrame {
		return &messages.WorkerFrame{Body: &messages.WorkerFrame_Report{Report: r}}
	}
	present := report(&messages.Report{Mail: []*messages.Mail{{Kind: messages.Mail_KIND_ROLL_CALL, Workflow: 1, Step: "gang", Round: first + 3, Port: 1}}})
	for id := uint64(first); id < first+6; id++ {
		f.Add(joinFrames(hello, present, report(&messages.Report{
			Seen: 9, Results: []*messages.Result{{Attempt: id, Outcome: messages.Outcome(id % 8), Value: []byte("\x03a\nb")}, {}},
			Checkpoints: []*messages.Checkpoint{{Attempt: id}}, Verdicts: []*messages.Verdict{{Workflow: 1, Cancel: true}},
			Mail: []*messages.Mail{{From: id, Workflow: 1, Step: "gang", Kind: messages.Mail_KIND_MODEL, To: []uint64{7}}},
		}), &messages.WorkerFrame{Body: &messages.WorkerFrame_Heartbeat{Heartbeat: &messages.Heartbeat{Seen: 9, Held: []*messages.Held{{Attempt: id + 1, Resources: info.Capacity, RunningNanos: 1e12}}}}},
			&messages.WorkerFrame{Session: 2, Body: &messages.WorkerFrame_Hello{Hello: &messages.Hello{Info: &messages.WorkerInfo{Name: "w", Slots: 1, Ephemeral: true}}}},
			&messages.WorkerFrame{Body: &messages.WorkerFrame_Goodbye{}}))
	}
	system := actors.NewSystem(hclog.NewNullLogger())
	f.Fuzz(func(t *testing.T, data []byte) {
		var log strings.Builder
		world := &instant{}
		rt := actors.Runtime{System: system, Clock: world, Logger: hclog.New(&hclog.LoggerOptions{Output: &log}), Dispatcher: actor.NewSynchronizedDispatcher(300)}
		leader := actors.SpawnLeader(rt, actors.LeaderConfig{Store: world, Term: 1})
		peer, _ := system.ProcessRegistry.Add(world, system.ProcessRegistry.NextId())
		defer system.ProcessRegistry.Remove(peer)
		serve := func(request proto.Message, see func(proto.Message) error) {
			require.NoError(t, leader.Serve(request, func(<-chan struct{}) error { return nil }, see))
		}
		serve(&messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{
			batch("split", 2, 0, exclusive, retries(1)), {Function: "f", Timeout: dur(time.Second)}, gang("gang", 2, 0),
			batch("each", 1, 0, from("split"), gather("f"), needs(gpus(0.5))),
		}}}, ignore)
		for {
			encoded, size := protowire.ConsumeBytes(data)
			frame := &messages.WorkerFrame{}
			if size < 0 || proto.Unmarshal(encoded, frame) != nil {
				break
			}
			system.Root.Send(leader.PID(), &actors.Received{Peer: peer, Frame: frame})
			data = data[size:]
		}
		require.NotContains(t, log.String(), "panicked")
		serve(&messages.ListWorkersRequest{}, ignore)
		serve(&messages.GetWorkflowRequest{Workflow: ref(1)}, func(response proto.Message) error {
			require.NotEqual(t, cancelled, response.(*messages.GetWorkflowResponse).Status.State, "a worker cancelled a workflow")
			return nil
		})
		<-leader.Stop()
	})
}

// listening is a world whose peer keeps the last frame.
type listening struct {
	instant
	last *messages.LeaderFrame
}

func (w *listening) SendUserMessage(_ *actor.PID, frame any) { w.last = frame.(*messages.LeaderFrame) }

func TestAWorkerOfANewerProtocolIsRefused(t *testing.T) {
	world := &listening{}
	system := actors.NewSystem(hclog.NewNullLogger())
	rt := actors.Runtime{System: system, Clock: world, Logger: hclog.NewNullLogger(), Dispatcher: actor.NewSynchronizedDispatcher(300)}
	leader := actors.SpawnLeader(rt, actors.LeaderConfig{Store: world, Term: 1})
	peer, _ := system.ProcessRegistry.Add(world, "peer")
	hello := &messages.Hello{Info: &messages.WorkerInfo{Name: "w", Slots: 1}, Protocol: 2}
	system.Root.Send(leader.PID(), &actors.Received{Peer: peer, Frame: &messages.WorkerFrame{Session: 1, Body: &messages.WorkerFrame_Hello{Hello: hello}}})
	require.Contains(t, world.last.GetRejection().GetReason(), "upgrade the servers first")
	<-leader.Stop()
}
