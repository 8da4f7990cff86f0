package commit_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/commit"
)

func TestAChangeWithNoLatchIsCommittedAtOnce(t *testing.T) {
	var q commit.Queue[string]
	require.Empty(t, q.Next())
	q.Add("upload", 1, nil)
	require.Equal(t, []string{"upload"}, q.Next())
	require.Empty(t, q.Next())
	require.False(t, q.Latched())
}

func TestALatchedChangeSharesItsCommitWithTheOneThatReleasesIt(t *testing.T) {
	var q commit.Queue[string]
	latch := commit.NewLatch(1)
	q.Add("result", 1, latch)
	require.Empty(t, q.Next())
	q.Add("lease", 1, nil)
	require.Empty(t, q.Next(), "another change does not part the two")
	require.True(t, q.Latched())
	q.Add("placement", 1, nil)
	latch.Release()
	require.Equal(t, []string{"result", "lease", "placement"}, q.Next())
}

func TestJoinedLatchesLastUntilEveryPartIsReleased(t *testing.T) {
	submits, result := commit.NewLatch(2), commit.NewLatch(1)
	first := commit.Join([]*commit.Latch{submits, result}, 3)
	for range 3 {
		require.True(t, result.Lasts())
		first.Release()
	}
	require.False(t, result.Lasts())
	require.True(t, submits.Lasts(), "its other workflow is in a later pass")
	commit.Join([]*commit.Latch{submits}, 1).Release()
	require.False(t, submits.Lasts())
	require.Nil(t, commit.Join(nil, 2))
}

func TestASteadyStreamOfLatchesDoesNotStarveCommits(t *testing.T) {
	var q commit.Queue[int]
	var last *commit.Latch
	committed := 0
	for change := range 100 {
		// Each latch is taken before the last is released, so there is never a moment without one.
		latch := commit.NewLatch(1)
		q.Add(change, 1, latch)
		last.Release()
		last = latch
		committed += len(q.Next())
		require.GreaterOrEqual(t, committed, change)
	}
}

func TestALatchThatIsNeverReleasedDelaysOnlyOneCommit(t *testing.T) {
	var q commit.Queue[string]
	q.Add("result", 1, commit.NewLatch(1))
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
		var travelling []*commit.Latch
		for len(added) < 100 {
			switch random.IntN(4) {
			case 0:
				latch := commit.NewLatch(1)
				travelling = append(travelling, latch)
				q.Add(len(added), random.IntN(3<<20), latch)
				added = append(added, len(added))
			case 1:
				some, parts := random.IntN(len(travelling)+1), 1+random.IntN(3)
				joined := commit.Join(slices.Clone(travelling[:some]), parts)
				travelling = append(travelling[some:], slices.Repeat([]*commit.Latch{joined}, parts)...)
			case 2:
				if len(travelling) > 0 {
					travelling[0].Release()
					travelling = travelling[1:]
				}
			case 3:
				committed = append(committed, q.Next()...)
			}
		}
		for _, latch := range travelling {
			latch.Release()
		}
		for group := q.Next(); len(group) > 0; group = q.Next() {
			committed = append(committed, group...)
		}
		require.Equal(t, added, committed, "seed %d", seed)
	}
}
