package link

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages/wire"
)

func TestAnOrderAboutAnyJobOfADelayedRunStaysBehindIt(t *testing.T) {
	divide := waitingAttempts{}.divide
	divide(actions(&wire.Actions{Assignments: []*wire.Assignment{{Attempt: 5, Followers: &wire.AssignmentFollowers{Indexes: []int64{2, 3}}}}}))
	urgent, rest := divide(actions(&wire.Actions{Recalls: []uint64{4, 5, 7, 8}}))
	require.Equal(t, []uint64{4, 8}, urgent.GetActions().Recalls)
	require.Equal(t, []uint64{5, 7}, rest.GetActions().Recalls)
}
