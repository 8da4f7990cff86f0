package actors

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages/wire"
)

func TestALaunchIsOvertakenOnlyWhileASharedJobIsBeforeItInItsSlot(t *testing.T) {
	launch := func(id, slot uint64, shared bool) *holding {
		return &holding{Attempt: &progress.Attempt{ID: id, Placement: &wire.Placement{Slot: slot, Ahead: id != slot, Shared: shared}}}
	}
	var lines slotLines
	send := func(h *holding) {
		h.phase = unconfirmed
		lines.join(h)
	}
	opener, follower, foreign := launch(1, 1, false), launch(2, 1, false), launch(3, 1, true)
	send(follower)
	require.False(t, lines.overtaken(opener), "its own workflow knows of that job")

	send(foreign)
	require.True(t, lines.overtaken(opener))
	require.False(t, lines.overtaken(launch(4, 1, true)), "it is known to wait")
	require.False(t, lines.overtaken(launch(5, 5, false)), "it has another slot")

	foreign.phase = ended
	require.False(t, lines.overtaken(opener))
}
