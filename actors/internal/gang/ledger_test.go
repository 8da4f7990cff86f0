package gang

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheLedgerRefusesAndStaysAsItWas(t *testing.T) {
	l := NewLedger(3, 0, false)
	refuses := func(want, got error, members ...uint64) {
		t.Helper()
		require.ErrorIs(t, got, want)
		require.Equal(t, members, l.Members())
		require.Zero(t, l.Lost())
	}
	require.NoError(t, l.Add(11, 1))
	refuses(ErrAddedTwice, l.Add(11, 2), 11)
	refuses(ErrRankTaken, l.Add(12, 1), 11)
	require.NoError(t, l.Add(12, 2))
	refuses(ErrNoMaster, l.Add(13, 3), 11, 12)
	require.NoError(t, l.Add(10, 0))
	refuses(ErrSecondMaster, l.Add(14, 0), 10, 11, 12)
	refuses(ErrFull, l.Add(14, 3), 10, 11, 12)
	refuses(ErrUnknown, l.Remove(99), 10, 11, 12)
	refuses(ErrUnknown, l.Fail(99), 10, 11, 12)
}

func TestTheLedgerCountsUntilItIsReset(t *testing.T) {
	l := NewLedger(4, 0, false)
	for rank := range 4 {
		require.NoError(t, l.Add(uint64(10+rank), rank))
	}
	require.NoError(t, l.Fail(12))
	require.NoError(t, l.Remove(13))
	require.Equal(t, []any{2, 2, 1, false}, []any{l.Placed(), l.Missing(), l.LostMappers(), l.LostMaster()})
	require.NoError(t, l.Fail(10))
	require.Equal(t, []any{1, 3, 2, true}, []any{l.Placed(), l.Missing(), l.Lost(), l.LostMaster()})
	l.Reset()
	require.Equal(t, []any{1, 0, false}, []any{l.Placed(), l.Lost(), l.LostMaster()})
}
