package items

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPackedValuesComeBackAcrossPages(t *testing.T) {
	var p packed
	var want []string
	for i, length := range []int{0, 1, 127, 128, pageSize, 0, 0, pageSize - 5, 2 * pageSize, 3, 0} {
		want = append(want, strings.Repeat(string(rune('a'+i)), length))
		p.add(want[i])
	}
	require.Equal(t, want, p.values())
}

func TestATableOfTooManyValuesIsRefusedInLittleMemory(t *testing.T) {
	const width, rows = 20, 50_000
	small := standardLimits
	small.cells = width * rows
	text := strings.Join(strings.Split("abcdefghijklmnopqrst", ""), ",") + "\n" + strings.Repeat(strings.Repeat("1,", width-1)+"1\n", rows+1)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readTable(newLineScanner(strings.NewReader(text), "wide.csv", small), CSV)
	runtime.ReadMemStats(&after)
	require.ErrorContains(t, err, "limit of 1000000 values")
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32*small.cells))
}
