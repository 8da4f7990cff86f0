package dashboard

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestRowsTakeTurnsAtAskingWhyTheyWait(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1))
	statuses := []*messages.WorkflowStatus{s.status(s.submit("a", stuck())), s.status(s.submit("b", stuck()))}
	var r reasons
	asked, err := r.of(t.Context(), call{Client: s}, 1)
	require.NoError(t, err)
	require.NotEmpty(t, asked.waits)
	require.Equal(t, []int{1, 0}, r.turns(statuses))

	// A late call has no need of a client.
	remembered, err := r.of(t.Context(), call{late: true}, 1)
	require.NoError(t, err)
	require.Equal(t, asked, remembered)
}
