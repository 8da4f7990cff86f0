package worker_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func (b *bench) assign(attempt uint64, membership *wire.Membership) {
	assignment := &wire.Assignment{Attempt: attempt, Sequence: attempt, Slot: attempt, Function: "f", Membership: membership}
	b.order(&wire.Actions{Assignments: []*wire.Assignment{assignment}})
}

// beginWait has an attempt wait for long enough to be parked.
func (b *bench) beginWait(attempt uint64) {
	b.running[attempt-1](&wire.Parking{})
	for _, fire := range b.parkTimers {
		fire()
	}
	b.parkTimers = nil
}

func (b *bench) endWait(attempt uint64) {
	b.running[attempt-1](&wire.Parking{Number: 1, WantsRoom: true})
}

func TestUnderALeaderThatKnowsNoParkingAJobGoesOnByTheWorkersOwnAccount(t *testing.T) {
	b := newBench(false)
	b.assign(1, nil)
	b.beginWait(1)
	// An earlier leader may have given its slot away.
	b.assign(2, nil)
	b.endWait(1)
	require.Empty(t, b.resumed)
	b.running[1](&wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED})
	require.Equal(t, []uint64{1}, b.resumed)
}

func TestAMemberOfAGangKeepsItsRoomWhileItWaits(t *testing.T) {
	b := newBench(true)
	b.assign(1, &wire.Membership{})
	b.beginWait(1)
	b.assign(2, nil)
	require.Equal(t, []uint64{1}, b.started)
	b.endWait(1)
	require.Equal(t, []uint64{1}, b.resumed)
}

func TestAJobThatWaitsOnAWorkerFullOfParkedOnesIsStopped(t *testing.T) {
	b := newBench(true)
	for attempt := range uint64(messages.MaxParked + 1) {
		b.assign(attempt+1, nil)
		b.beginWait(attempt + 1)
	}
	require.Equal(t, []uint64{messages.MaxParked + 1}, b.stopped)
}
