package footprint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSizes checks that a process's sizes are read rightly after any name, and that its share is never over its resident size.
func FuzzSizes(f *testing.F) {
	f.Add("VmRSS: 1 kB")
	f.Add("x\nPss: 5 kB\nPss_File: 1 kB\n")
	f.Fuzz(func(t *testing.T, text string) {
		// The kernel escapes the newlines of a name.
		status := "Name:\t" + strings.ReplaceAll(text, "\n", `\n`) + "\nVmHWM:\t 9 kB\nVmRSS:\t 8 kB\nRssFile:\t 2 kB\n"
		require.Equal(t, sizes{resident: 6 << 10, files: 2 << 10, highWater: 9 << 10}, parseSizes([]byte(status)))
		require.LessOrEqual(t, parseProportional([]byte(text), 4096), int64(4096))
	})
}
