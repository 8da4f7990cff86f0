package shrink

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func upTo(n int) (list []int) {
	for i := range n {
		list = append(list, i)
	}
	return list
}

func TestOnlyTheCausesAreLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		causes := rapid.SliceOfNDistinct(rapid.IntRange(0, 99), 0, 3, rapid.ID).Draw(t, "causes")
		tries := 0
		left := Smallest(upTo(100), func(kept []int) bool {
			tries++
			return !slices.ContainsFunc(causes, func(cause int) bool { return !slices.Contains(kept, cause) })
		})
		require.ElementsMatch(t, causes, left)
		require.True(t, slices.IsSorted(left))
		require.Less(t, tries, 50)
	})
}

func TestWhatIsLeftFailsAndHasNothingToSpare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size = 6
		verdicts := rapid.SliceOfN(rapid.Bool(), 1<<size, 1<<size).Draw(t, "verdicts")
		verdicts[1<<size-1] = true
		fails := func(kept []int) bool {
			set := 0
			for _, element := range kept {
				set |= 1 << element
			}
			return verdicts[set]
		}
		left := Smallest(upTo(size), fails)
		require.True(t, fails(left))
		for i := range left {
			require.False(t, fails(slices.Delete(slices.Clone(left), i, i+1)))
		}
	})
}
