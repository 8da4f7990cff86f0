package footprint

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzProc checks that nothing which a process can call itself changes what is read of it, and that no text makes a parser panic.
func FuzzProc(f *testing.F) {
	const rest = ") S 7 8 9 0 -1 64 10 0 2 0 3 4 5 6 20 0 1 0 77 1000 55 0\n"
	f.Add("a) R 1 (b")
	f.Add("Name:\tx\nVmHWM:\t 9 kB\nVmRSS:\t 8 kB\nRssFile:\t 2 kB\nPss: 5 kB\nPss_File: 1 kB\n")
	want, ok := parseStat([]byte("1 (plain" + rest))
	require.True(f, ok)
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := parseStat([]byte("1 (" + text + rest))
		require.True(t, ok)
		require.Equal(t, want, got)
		parseStat([]byte(text))
		parseSizes([]byte(text))
		require.LessOrEqual(t, parseProportional([]byte(text), 4096), int64(4096))
	})
}
