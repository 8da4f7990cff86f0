package actors_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// sluggish is a world whose commits and whose peer can be held up.
type sluggish struct {
	instant
	// stalled holds the commits that are not done, unless it is nil.
	stalled *[]func()
	// onFrame runs in the Slave.
	onFrame func(*wire.Actions)
}

func (w *sluggish) SendUserMessage(_ *actor.PID, frame any) {
	w.onFrame(frame.(*wire.LeaderFrame).GetActions())
}

func (w *sluggish) Commit(batch *wire.Batch, done func(error)) {
	if w.stalled == nil {
		w.instant.Commit(batch, done)
	} else {
		*w.stalled = append(*w.stalled, func() { w.instant.Commit(batch, done) })
	}
}

// lead gives a leader that has welcomed worker w, and the way to send as that worker.
func (w *sluggish) lead(system *actor.ActorSystem, dispatcher actor.Dispatcher) (*actors.Leader, func(*wire.WorkerFrame)) {
	leader := actors.SpawnLeader(actors.Runtime{System: system, Clock: w, Logger: hclog.NewNullLogger(), Dispatcher: dispatcher}, actors.LeaderConfig{Store: w, Term: 1})
	peer, _ := system.ProcessRegistry.Add(w, "peer")
	send := func(frame *wire.WorkerFrame) {
		system.Root.Send(leader.PID(), &actors.Received{Peer: peer, Frame: frame})
	}
	send(helloFrame())
	return leader, send
}

func TestALinkCanWaitForItsSlave(t *testing.T) {
	system := actors.NewSystem(hclog.NewNullLogger())
	synctest.Test(t, func(t *testing.T) {
		busy, answered := make(chan struct{}), make(chan struct{})
		leader, _ := (&sluggish{onFrame: func(*wire.Actions) { <-busy }}).lead(system, nil)
		synctest.Wait()
		var link sync.WaitGroup
		link.Go(func() {
			_ = leader.CatchUp("w", func(done <-chan struct{}) error { <-done; return nil })
			close(answered)
		})
		synctest.Wait()
		early := answeredAlready(answered)
		close(busy)
		link.Wait()
		<-leader.Stop()
		require.ErrorIs(t, early, errPending)
	})
}

func TestOnlyTheLatestCheckpointWaitsForASlowDisk(t *testing.T) {
	var attempt uint64
	var saved []uint64
	world := &sluggish{onFrame: func(actions *wire.Actions) {
		for _, assignment := range actions.GetAssignments() {
			attempt = assignment.Attempt
		}
		for _, checkpoint := range actions.GetSaved() {
			saved = append(saved, checkpoint.Sequence)
		}
	}}
	leader, send := world.lead(actors.NewSystem(hclog.NewNullLogger()), actor.NewSynchronizedDispatcher(300))
	defer func() { <-leader.Stop() }()
	require.NoError(t, leader.Serve(&messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{{Function: "f"}}}}, answeredAlready, ignore))

	var stalled []func()
	world.stalled = &stalled
	for sequence := range uint64(100) {
		send(reportFrame(&wire.Report{Checkpoints: []*wire.Checkpoint{{Attempt: attempt, Sequence: sequence + 1, Value: []byte("1")}}}))
	}
	world.stalled = nil
	for _, finish := range stalled {
		finish()
	}
	require.Equal(t, []uint64{1, 100}, saved)
}

func TestAWorkerThatSaysTooMuchOfItselfIsRefused(t *testing.T) {
	world, system := &listening{}, actors.NewSystem(hclog.NewNullLogger())
	rt := actors.Runtime{System: system, Clock: world, Logger: hclog.NewNullLogger(), Dispatcher: actor.NewSynchronizedDispatcher(300)}
	leader := actors.SpawnLeader(rt, actors.LeaderConfig{Store: world, Term: 1})
	defer func() { <-leader.Stop() }()
	peer, _ := system.ProcessRegistry.Add(world, "peer")
	hello := helloFrame()
	hello.GetHello().Info.Functions = slices.Repeat([]string{strings.Repeat("f", messages.MaxName)}, 4096)
	system.Root.Send(leader.PID(), &actors.Received{Peer: peer, Frame: hello})
	require.Contains(t, world.last.GetRejection().GetReason(), "limit of 1 MiB")
}
