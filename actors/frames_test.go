package actors_test

import (
	"strings"
	"sync"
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
	"github.com/muster/muster/messages/wire"
)

// instant is a world in which time stands still and commits take none, and a peer that hears nothing.
type instant struct {
	mu sync.Mutex
	btree.Map[string, []byte]
}

func (*instant) Now() time.Time                     { return time.Unix(1e9, 0) }
func (*instant) After(time.Duration, func()) func() { return func() {} }
func (*instant) SendUserMessage(*actor.PID, any)    {}
func (*instant) SendSystemMessage(*actor.PID, any)  {}
func (*instant) Stop(*actor.PID)                    {}

// View reads a copy, since one actor may read while another commits.
func (w *instant) View(read func(actors.View) error) error {
	w.mu.Lock()
	snapshot := &instant{Map: *w.Copy()}
	w.mu.Unlock()
	return read(snapshot)
}

func (w *instant) Get(key []byte) []byte {
	value, _ := w.Map.Get(string(key))
	return value
}

func (w *instant) Scan(from, to []byte, visit func(key, value []byte) bool) {
	w.Ascend(string(from), func(key string, value []byte) bool { return key < string(to) && visit([]byte(key), value) })
}

func (w *instant) Commit(batch *wire.Batch, done func(error)) {
	w.mu.Lock()
	for _, write := range batch.Writes {
		w.Set(string(write.Key), append([]byte{}, write.Value...))
		if write.Delete {
			w.Delete(string(write.Key))
		}
	}
	w.mu.Unlock()
	done(nil)
}

func joinFrames(frames ...*wire.WorkerFrame) (joined []byte) {
	for _, frame := range frames {
		frame.Session = max(frame.Session, 1)
		data, _ := proto.Marshal(frame)
		joined = protowire.AppendBytes(joined, data)
	}
	return joined
}

// FuzzWorkerFrames gives a leader with work to hand out whatever a worker might send. No actor may panic.
func FuzzWorkerFrames(f *testing.F) {
	const first = 1<<30 + 1
	hello := helloFrame()
	info := hello.GetHello().Info
	report := func(r *wire.Report) *wire.WorkerFrame {
		return &wire.WorkerFrame{Body: &wire.WorkerFrame_Report{Report: r}}
	}
	present := report(&wire.Report{Mail: []*wire.Mail{{Kind: wire.Mail_KIND_ROLL_CALL, Workflow: 1, Step: "gang", Round: first + 3, Port: 1}}})
	for id := uint64(first); id < first+6; id++ {
		f.Add(joinFrames(hello, present, report(&wire.Report{
			Seen: 9, Results: []*wire.Result{{Attempt: id, Outcome: messages.Outcome(id % 8), Value: []byte("\x03a\nb")}, {}, {
				Attempt: id + 1, Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Followers: &wire.ResultFollowers{Attempts: []uint64{id + 2}},
			}},
			Checkpoints: []*wire.Checkpoint{{Attempt: id}}, Verdicts: []*wire.Verdict{{Workflow: 1, Cancel: true}},
			Mail: []*wire.Mail{{From: id, Workflow: 1, Step: "gang", Kind: wire.Mail_KIND_MODEL, To: []uint64{7}}},
		}), &wire.WorkerFrame{Body: &wire.WorkerFrame_Heartbeat{Heartbeat: &wire.Heartbeat{Seen: 9, Held: []*wire.Held{{Attempt: id + 1, Resources: info.Capacity, RunningNanos: 1e12}}}}},
			&wire.WorkerFrame{Session: 2, Body: &wire.WorkerFrame_Hello{Hello: &wire.Hello{Info: &messages.WorkerInfo{Name: "w", Slots: 1, Ephemeral: true}}}},
			&wire.WorkerFrame{Body: &wire.WorkerFrame_Goodbye{}}))
	}
	for _, other := range withEachField(hello.GetHello()) {
		f.Add(joinFrames(&wire.WorkerFrame{Body: &wire.WorkerFrame_Hello{Hello: other}}))
	}
	for _, beat := range withEachField(&wire.Heartbeat{Seen: 9, Held: []*wire.Held{{Attempt: first + 2}}}) {
		f.Add(joinFrames(hello, &wire.WorkerFrame{Body: &wire.WorkerFrame_Heartbeat{Heartbeat: beat}}))
	}
	for i, r := range withEachField(&wire.Report{Seen: 9, Results: []*wire.Result{{Outcome: messages.Outcome_OUTCOME_SUCCEEDED}}}) {
		r.Results[0].Attempt = first + uint64(i%12)
		f.Add(joinFrames(hello, present, report(r)))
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
		serve(&messages.SubmitRequest{Workflow: &messages.Workflow{Stage: true, StagedFiles: &messages.Source{Columns: wire.StagedColumns()}, Steps: []*messages.Step{
			{Name: "staged", Shell: "a", Outputs: []*messages.Output{{Path: "a"}}, Limits: []*messages.Limit{{Key: "k", Count: 1}}},
		}}}, ignore)
		serve(&messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{
			{Name: "reused", Shell: "a", Outputs: []*messages.Output{{Path: "/a"}}, Needs: &messages.Needs{Memory: proto.Int64(1), MemoryLadder: []int64{2}}},
			{Name: "resident", Run: []string{"a"}, Resident: true, Retries: 1, RetryDelay: &messages.RetryDelay{First: dur(time.Second)}},
		}}}, ignore)
		for {
			encoded, size := protowire.ConsumeBytes(data)
			frame := &wire.WorkerFrame{}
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
	last *wire.LeaderFrame
}

func (w *listening) SendUserMessage(_ *actor.PID, frame any) { w.last = frame.(*wire.LeaderFrame) }

func TestAWorkerOfANewerProtocolIsRefused(t *testing.T) {
	world := &listening{}
	system := actors.NewSystem(hclog.NewNullLogger())
	rt := actors.Runtime{System: system, Clock: world, Logger: hclog.NewNullLogger(), Dispatcher: actor.NewSynchronizedDispatcher(300)}
	leader := actors.SpawnLeader(rt, actors.LeaderConfig{Store: world, Term: 1})
	peer, _ := system.ProcessRegistry.Add(world, "peer")
	hello := &wire.Hello{Info: &messages.WorkerInfo{Name: "w", Slots: 1}, Protocol: 2}
	system.Root.Send(leader.PID(), &actors.Received{Peer: peer, Frame: &wire.WorkerFrame{Session: 1, Body: &wire.WorkerFrame_Hello{Hello: hello}}})
	require.Contains(t, world.last.GetRejection().GetReason(), "upgrade the servers first")
	<-leader.Stop()
}

// unlinked is a world with no leader, at a given time, which notes when each timer is due.
type unlinked struct {
	now time.Time
	due []time.Time
}

func (w *unlinked) Now() time.Time { return w.now }
func (*unlinked) Dial(*actor.PID)  {}

func (w *unlinked) After(d time.Duration, _ func()) func() {
	w.due = append(w.due, w.now.Add(d))
	return func() {}
}

func TestWorkersThatStartAtAboutOneTimeBeatTogether(t *testing.T) {
	at := func(ms int) time.Time { return time.Unix(1e9, int64(ms)*1e6) }
	for late, due := range map[int]int{0: 2000, 7: 2000, 49: 2000, 50: 2050, 1234: 3200} {
		world := &unlinked{now: at(late)}
		logger := hclog.NewNullLogger()
		rt := actors.Runtime{System: actors.NewSystem(logger), Clock: world, Logger: logger, Dispatcher: actor.NewSynchronizedDispatcher(300)}
		worker := actors.SpawnWorker(rt, actors.WorkerConfig{Info: &messages.WorkerInfo{Name: "w", Slots: 1}, Link: world})
		require.Equal(t, []time.Time{at(due)}, world.due)
		worker.Stop()
		<-worker.Done()
	}
}
