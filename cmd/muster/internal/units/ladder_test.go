package units

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachSizeOfAListNeedsItsUnit(t *testing.T) {
	sizes, err := ParseSizes("512M, 1.5G,4GiB")
	require.NoError(t, err)
	require.Equal(t, []int64{512 << 20, 3 << 29, 4 << 30}, sizes)
	for text, want := range map[string]string{
		"4,16G":    "for a ladder write 4G,16G, and for one size 4.16G",
		"4,16,64G": "for a ladder write 4G,16G,64G",
		"4G,16":    `"16" has no unit`,
		"4G,":      "is not a size",
	} {
		_, err := ParseSizes(text)
		require.ErrorContains(t, err, want)
	}
}
