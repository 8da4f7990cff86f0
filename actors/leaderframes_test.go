package actors_test

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// puppet is a worker's world: its timers fire, and its attempts end, when the test says so.
type puppet struct {
	instant
	worker  *actor.PID
	timers  []func()
	running []func(proto.Message)
}

func (p *puppet) After(_ time.Duration, fire func()) func() {
	stopped := false
	p.timers = append(p.timers, func() {
		if !stopped {
			fire()
		}
	})
	return func() { stopped = true }
}

func (p *puppet) Dial(worker *actor.PID)                        { p.worker = worker }
func (*puppet) Check(_ *wire.Check, report func(*wire.Verdict)) { report(&wire.Verdict{}) }
func (*puppet) Quality() float64                                { return 1 }
func (*puppet) FreePort() int                                   { return 1 }

func (p *puppet) Start(_ *wire.Assignment, _ time.Time, report func(proto.Message)) actors.Execution {
	p.running = append(p.running, report)
	report(&wire.Checkpoint{Sequence: 1})
	report(&wire.Mail{})
	return deaf{}
}

// passTime fires the timers that are set, and ends the oldest attempt.
func (p *puppet) passTime() {
	timers := p.timers
	p.timers = nil
	for _, fire := range timers {
		fire()
	}
	if len(p.running) > 0 {
		report := p.running[0]
		p.running = p.running[1:]
		report(&wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: "no such file: a/b 12345"})
	}
}

type deaf struct{}

func (deaf) Stop(messages.Outcome, string) {}
func (deaf) Renew(time.Time)               {}
func (deaf) Saved(uint64)                  {}
func (deaf) Deliver(*wire.Mail)            {}

// FuzzLeaderFrames gives a worker whatever a leader might send, and time passes for an empty frame. The Worker may not
// panic, nor run more than it has slots for.
func FuzzLeaderFrames(f *testing.F) {
	const slots = 2
	act := func(actions *wire.Actions) *wire.LeaderFrame {
		return &wire.LeaderFrame{Session: 1, Term: 1, Body: &wire.LeaderFrame_Actions{Actions: actions}}
	}
	add := func(frames ...*wire.LeaderFrame) {
		var joined []byte
		for _, frame := range frames {
			data, _ := proto.Marshal(frame)
			joined = protowire.AppendBytes(joined, data)
		}
		f.Add(joined)
	}
	welcome := func(upToDate bool) *wire.LeaderFrame {
		return &wire.LeaderFrame{Session: 1, Term: 1, Body: &wire.LeaderFrame_Welcome{Welcome: &wire.Welcome{
			HeartbeatInterval: dur(time.Second), HeartbeatTimeout: dur(time.Minute), Runs: upToDate, Parking: upToDate, Delays: upToDate,
		}}}
	}
	for _, actions := range withEachField(&wire.Actions{Assignments: []*wire.Assignment{{Attempt: 2, Sequence: 1, Slot: 2}}}) {
		add(welcome(true), act(actions), &wire.LeaderFrame{})
	}
	for id := range uint64(4) {
		add([]*wire.LeaderFrame{
			welcome(id%2 == 0),
			act(&wire.Actions{Assignments: []*wire.Assignment{
				{Attempt: 1, Sequence: 1, Slot: 1, Params: []string{"a/b"}, TimeoutNanos: 1},
				{Attempt: 2, Sequence: 2, Slot: 2, LeaseNanos: 9, Resources: &messages.Resources{MilliGpus: 500, GpuIds: []string{"0"}}},
				{Attempt: 3, Sequence: 3, Slot: id, Membership: &wire.Membership{Rank: 1}},
				{Attempt: 4, Sequence: 4, Slot: 1, Function: "f", Followers: &wire.AssignmentFollowers{Indexes: []int64{2, 3}, OwnSlots: id == 1}},
			}, Lease: &wire.Lease{Attempts: []uint64{2}}, Checks: []*wire.Check{{Workflow: 1}}}),
			act(&wire.Actions{Saved: []*wire.Checkpoint{{Attempt: id, Sequence: 1}}, Mail: []*wire.Mail{{Kind: wire.Mail_Kind(id), To: []uint64{id}}}}),
			{},
			act(&wire.Actions{Probe: true, Recalls: []uint64{3}, Aborts: []*wire.Abort{{Attempt: id, Outcome: messages.Outcome_OUTCOME_LOST}}}),
			{},
			act(&wire.Actions{Acknowledged: []uint64{id}, SayHello: id == 3}),
			{Session: 1, Term: id, Body: &wire.LeaderFrame_Rejection{}},
		}...)
	}
	system := actors.NewSystem(hclog.NewNullLogger())
	f.Fuzz(func(t *testing.T, data []byte) {
		defer system.EventStream.Unsubscribe(system.EventStream.Subscribe(func(event any) {
			if failure, ok := event.(*actor.SupervisorEvent); ok {
				t.Errorf("the Worker panicked: %v", failure.Reason)
			}
		}))
		world := &puppet{}
		rt := actors.Runtime{System: system, Clock: world, Logger: hclog.NewNullLogger(), Dispatcher: actor.NewSynchronizedDispatcher(300)}
		info := &messages.WorkerInfo{Name: "w", Slots: slots, Capacity: &messages.Resources{MilliCpus: 2000, GpuIds: []string{"0"}}}
		worker := actors.SpawnWorker(rt, actors.WorkerConfig{Info: info, Link: world, Executor: world})
		peer, _ := system.ProcessRegistry.Add(world, system.ProcessRegistry.NextId())
		defer system.ProcessRegistry.Remove(peer)
		system.Root.Send(world.worker, &actors.LinkUp{Peer: peer})
		for {
			encoded, size := protowire.ConsumeBytes(data)
			frame := &wire.LeaderFrame{}
			if size < 0 || proto.Unmarshal(encoded, frame) != nil {
				break
			}
			data = data[size:]
			if len(encoded) == 0 {
				world.passTime()
			} else {
				system.Root.Send(world.worker, &actors.Received{Peer: peer, Frame: frame})
			}
			require.LessOrEqual(t, len(world.running), slots)
		}
		worker.Leave()
		world.passTime()
		worker.Stop()
		<-worker.Done()
	})
}
