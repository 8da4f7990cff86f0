package terminal

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNumbersInNamesAreOrderedByTheirValues(t *testing.T) {
	ordered := []string{"", "9", "10", "w", "w-1", "w01", "w1", "w1a", "w2", "w2.9", "w2.10", "w10", "w99999999999999999999", "w100000000000000000000", "wa"}
	for i, a := range ordered {
		for j, b := range ordered {
			require.Equal(t, cmp.Compare(i, j), CompareNaturally(a, b), "%q and %q", a, b)
		}
	}
}

func TestANameIsShortenedInItsMiddle(t *testing.T) {
	require.Equal(t, "node-17", ShortenMiddle("node-17", 7))
	require.Equal(t, "com…ode-17", ShortenMiddle("compute-rack-4-node-17", 10))
	require.Equal(t, "一…六七", ShortenMiddle("一二三四五六七", 4))
	require.Equal(t, "…", ShortenMiddle("ab", 1))
}
