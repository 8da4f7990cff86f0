package worker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// snoozing gives a worker whose one job has just snoozed for a minute, under a leader of the first release.
func snoozing(t *testing.T) *bench {
	b := newBench(false)
	b.order(&wire.Actions{Assignments: []*wire.Assignment{{Attempt: 1, Sequence: 1, Slot: 1, Function: "f"}}})
	b.running[0](&wire.Result{Outcome: messages.Outcome_OUTCOME_SNOOZED, DelayNanos: new(int64(time.Minute))})
	require.Empty(t, b.reports)
	return b
}

func (b *bench) reconnect(welcome *wire.Welcome) {
	b.order(&wire.Actions{SayHello: true})
	b.root.Send(b.worker, &actors.Received{Peer: b.peer, Frame: &wire.LeaderFrame{Session: 2, Body: &wire.LeaderFrame_Welcome{Welcome: welcome}}})
}

func TestAWorkerSitsOutASnoozeThatItsLeaderWouldNot(t *testing.T) {
	b := snoozing(t)
	b.now = b.now.Add(time.Minute)
	b.reconnect(&wire.Welcome{})
	require.Equal(t, messages.Outcome_OUTCOME_HANDED_BACK, b.reports[0][0].Outcome)
}

func TestASnoozeThatWasHeldBackGoesToANewerLeaderAtOnce(t *testing.T) {
	b := snoozing(t)
	b.reconnect(&wire.Welcome{Delays: true})
	require.Equal(t, messages.Outcome_OUTCOME_SNOOZED, b.reports[0][0].Outcome)
}

func TestASnoozeThatWasHeldBackDoesNotDelayACancellation(t *testing.T) {
	b := snoozing(t)
	b.order(&wire.Actions{Aborts: []*wire.Abort{{Attempt: 1, Outcome: messages.Outcome_OUTCOME_CANCELLED}}})
	require.Len(t, b.reports, 1)
}
