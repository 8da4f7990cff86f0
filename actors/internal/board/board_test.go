package board_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/board"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var first, second = board.Job{Workflow: 1, Step: "a", Index: 1}, board.Job{Workflow: 1, Step: "a", Index: 2}

func described(b *board.Board, job board.Job, attempt uint64) *messages.Job {
	read := &messages.Job{Attempts: []*messages.Attempt{{Id: attempt}}}
	b.Describe(job, read)
	return read
}

func TestWhatAJobHasSaidStaysUntilItsAttemptEnds(t *testing.T) {
	var b board.Board
	var posted board.Posted
	b.Post(first, &posted, &wire.Held{Attempt: 7, Progress: &messages.Progress{Done: -1, Total: 4}, PeakMemory: 100})
	b.PostParked(first, &posted, true)
	b.Post(first, &posted, &wire.Held{Attempt: 7})

	want := &messages.Job{Parked: true, Progress: &messages.Progress{Total: 4}, Attempts: []*messages.Attempt{{Id: 7, PeakMemory: 100}}}
	require.EqualExportedValues(t, want, described(&b, first, 7))
	require.Zero(t, described(&b, first, 6).Attempts[0].PeakMemory, "an earlier attempt does not get its usage")

	b.Remove(first, &posted)
	require.EqualExportedValues(t, &messages.Job{Attempts: []*messages.Attempt{{Id: 7}}}, described(&b, first, 7))
}

func TestAWaitForInputsLastsWhileHeartbeatsRepeatIt(t *testing.T) {
	var b board.Board
	var ofFirst, ofSecond board.Posted
	b.Post(first, &ofFirst, &wire.Held{Fetching: &messages.Progress{Done: 1, Total: 10}})
	b.Post(second, &ofSecond, &wire.Held{Fetching: &messages.Progress{Total: 5, Note: "no room"}})
	require.EqualExportedValues(t, &messages.Fetches{Jobs: 2, DoneBytes: 1, TotalBytes: 15, WaitingForRoom: 1}, b.Fetches(1)["a"])

	b.Post(first, &ofFirst, &wire.Held{})
	require.Nil(t, described(&b, first, 1).Fetching)
	require.NotNil(t, described(&b, second, 2).Fetching)
	b.Remove(second, &ofSecond)
	require.Empty(t, b.Fetches(1))
}
