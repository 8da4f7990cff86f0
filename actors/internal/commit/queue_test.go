package commit_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/commit"
)

func TestAChangeWithNoHoldIsCommittedAtOnce(t *testing.T) {
	var q commit.Queue[string]
	require.Empty(t, q.Next())
	q.Add("upload", 1, nil)
	require.Equal(t, []string{"upload"}, q.Next())
	require.Empty(t, q.Next())
	require.False(t, q.Held())
}

func TestAHeldChangeSharesItsCommitWithTheOneThatReleasesIt(t *testing.T) {
	var q commit.Queue[string]
	hold := commit.NewHold(1)
	q.Add("result", 1, hold)
	require.Empty(t, q.Next())
	q.Add("lease", 1, nil)
	require.Empty(t, q.Next(), "another change does not part the two")
	require.True(t, q.Held())
	q.Add("placement", 1, nil)
	hold.Release()
	require.Equal(t, []string{"result", "lease", "placement"}, q.Next())
}

func TestJoinedHoldsLastUntilEveryPartIsReleased(t *testing.T) {
	submits, result := commit.NewHold(2), commit.NewHold(1)
	first := commit.Join([]*commit.Hold{submits, result}, 3)
	for range 3 {
		require.True(t, result.Lasts())
		first.Release()
	}
	require.False(t, result.Lasts())
	require.True(t, submits.Lasts(), "its other workflow is in a later pass")
	commit.Join([]*commit.Hold{submits}, 1).Release()
	require.False(t, submits.Lasts())
	require.Nil(t, commit.Join(nil, 2))
}

func TestASteadyStreamOfHoldsDoesNotStarveCommits(t *testing.T) {
	var q commit.Queue[int]
	var last *commit.Hold
	committed := 0
	for change := range 100 {
		// Each hold is taken before the last is released, so there is never a moment without one.
		hold := commit.NewHold(1)
		q.Add(change, 1, hold)
		last.Release()
		last = hold
		committed += len(q.Next())
		require.GreaterOrEqual(t, committed, change)
	}
}

func TestAHoldThatIsNeverReleasedDelaysOnlyOneCommit(t *testing.T) {
	var q commit.Queue[string]
	q.Add("result", 1, commit.NewHold(1))
	require.Empty(t, q.Next())
	q.StopWaiting()
	require.Equal(t, []string{"result"}, q.Next())
	q.Add("upload", 1, nil)
	require.Equal(t, []string{"upload"}, q.Next())
}

func TestACommitTakesNoMoreChangesOnceItIsLarge(t *testing.T) {
	var q commit.Queue[string]
	for _, change := range []string{"a", "b", "c"} {
		q.Add(change, 5<<20, nil)
	}
	require.Equal(t, []string{"a", "b"}, q.Next())
	require.Equal(t, []string{"c"}, q.Next())
}

func TestEveryChangeIsCommittedOnceAndInOrder(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var q commit.Queue[int]
		var added, committed []int
		var travelling []*commit.Hold
		for len(added) < 100 {
			switch random.IntN(4) {
			case 0:
				hold := commit.NewHold(1)
				travelling = append(travelling, hold)
				q.Add(len(added), random.IntN(3<<20), hold)
				added = append(added, len(added))
			case 1:
				some, parts := random.IntN(len(travelling)+1), 1+random.IntN(3)
				joined := commit.Join(slices.Clone(travelling[:some]), parts)
				travelling = append(travelling[some:], slices.Repeat([]*commit.Hold{joined}, parts)...)
			case 2:
				if len(travelling) > 0 {
					travelling[0].Release()
					travelling = travelling[1:]
				}
			case 3:
				committed = append(committed, q.Next()...)
			}
		}
		for _, hold := range travelling {
			hold.Release()
		}
		for group := q.Next(); len(group) > 0; group = q.Next() {
			committed = append(committed, group...)
		}
		require.Equal(t, added, committed, "seed %d", seed)
	}
}
