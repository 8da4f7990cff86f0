package worker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// bench is a worker's clock, link and executor. Its timers never fire by themselves, so every report that it sees was sent at once.
type bench struct {
	now          time.Time
	root         *actor.RootContext
	worker, peer *actor.PID
	started      []uint64
	running      []func(proto.Message)
	reports      [][]*wire.Result
	hungUp       bool
	// parkTimers holds the timers that are too short to be any other.
	parkTimers []func()
	// resumed and stopped list attempts.
	resumed, stopped []uint64
}

func (b *bench) Now() time.Time                       { return b.now }
func (b *bench) Dial(worker *actor.PID)               { b.worker = worker }
func (*bench) SendSystemMessage(*actor.PID, any)      {}
func (b *bench) Stop(*actor.PID)                      { b.hungUp = true }
func (*bench) Check(*wire.Check, func(*wire.Verdict)) {}
func (*bench) Quality() float64                       { return 1 }
func (*bench) FreePort() int                          { return 0 }

func (b *bench) After(d time.Duration, fire func()) func() {
	if d <= 2*time.Millisecond {
		b.parkTimers = append(b.parkTimers, fire)
	}
	return func() {}
}

func (b *bench) SendUserMessage(_ *actor.PID, frame any) {
	if results := frame.(*wire.WorkerFrame).GetReport().GetResults(); len(results) > 0 {
		b.reports = append(b.reports, results)
	}
}

type execution struct {
	actors.Execution
	bench   *bench
	attempt uint64
}

func (e execution) Resumed(uint64) { e.bench.resumed = append(e.bench.resumed, e.attempt) }
func (e execution) Stop(messages.Outcome, string) {
	e.bench.stopped = append(e.bench.stopped, e.attempt)
}

func (b *bench) Start(a *wire.Assignment, _ time.Time, report func(proto.Message)) actors.Execution {
	b.started = append(b.started, a.Attempt)
	b.running = append(b.running, report)
	return execution{bench: b, attempt: a.Attempt}
}

// newBench gives a worker that has been welcomed by a leader which reads runs, or by one which does not.
func newBench(runs bool) *bench {
	system := actors.NewSystem(hclog.NewNullLogger())
	b := &bench{now: time.Unix(1e9, 0), root: system.Root}
	rt := actors.Runtime{System: system, Clock: b, Logger: hclog.NewNullLogger(), Dispatcher: actor.NewSynchronizedDispatcher(300)}
	actors.SpawnWorker(rt, actors.WorkerConfig{Info: &messages.WorkerInfo{Name: "w", Slots: 1}, Link: b, Executor: b})
	b.peer, _ = system.ProcessRegistry.Add(b, "peer")
	b.root.Send(b.worker, &actors.LinkUp{Peer: b.peer})
	welcome := &wire.Welcome{HeartbeatTimeout: durationpb.New(time.Minute), Runs: runs}
	b.root.Send(b.worker, &actors.Received{Peer: b.peer, Frame: &wire.LeaderFrame{Session: 1, Body: &wire.LeaderFrame_Welcome{Welcome: welcome}}})
	return b
}

func (b *bench) order(actions *wire.Actions) {
	b.root.Send(b.worker, &actors.Received{Peer: b.peer, Frame: &wire.LeaderFrame{Session: 1, Body: &wire.LeaderFrame_Actions{Actions: actions}}})
}

// queue assigns attempts 1 to count to one slot.
func (b *bench) queue(count int) {
	run := &wire.Assignment{Attempt: 1, Sequence: 1, Slot: 1, Function: "f", Followers: &wire.AssignmentFollowers{Indexes: make([]int64, count-1)}}
	b.order(&wire.Actions{Assignments: []*wire.Assignment{run}})
}

// finishAll has each job succeed after it has run for this long, and gives the number of results in each report.
func (b *bench) finishAll(each time.Duration) (sizes []int) {
	for i := 0; i < len(b.running); i++ {
		b.now = b.now.Add(each)
		b.running[i](&wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED})
	}
	for _, report := range b.reports {
		sizes = append(sizes, len(slices.Collect(frames.UnfoldResults(report))))
	}
	return sizes
}

func TestASlotOfTinyJobsIsReportedInOneFrame(t *testing.T) {
	for runs, messagesWanted := range map[bool]int{true: 1, false: 40} {
		b := newBench(runs)
		b.queue(40)
		require.Equal(t, []int{40}, b.finishAll(time.Microsecond))
		require.Len(t, b.reports[0], messagesWanted)
	}
}

func TestASlotOfLongerJobsIsReportedWhenHalfEmptyAndAsItRunsDry(t *testing.T) {
	b := newBench(true)
	b.queue(40)
	require.Equal(t, []int{20, 10, 3, 1, 1, 1, 1, 1, 1, 1}, b.finishAll(time.Millisecond))
}

func TestRecalledJobsAreSkippedAndTheRestKeepTheirOrder(t *testing.T) {
	b := newBench(true)
	b.queue(6)
	b.order(&wire.Actions{Recalls: []uint64{1, 2, 4, 6}})
	b.finishAll(time.Microsecond)
	require.Equal(t, []uint64{1, 3, 5}, b.started)
	require.Len(t, slices.Collect(frames.UnfoldResults(slices.Concat(b.reports...))), 6)
}

func TestAMalformedRunStartsNothingAndClosesTheLink(t *testing.T) {
	b := newBench(true)
	command := &wire.Assignment{Attempt: 1, Sequence: 1, Slot: 1, Followers: &wire.AssignmentFollowers{Indexes: []int64{2}}}
	b.order(&wire.Actions{Assignments: []*wire.Assignment{command}})
	require.Empty(t, b.started)
	require.True(t, b.hungUp)
}
