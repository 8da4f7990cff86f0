package logs

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzLogFile opens a workflow's log that has any bytes after its sound records. Those are all read, and output can be added.
func FuzzLogFile(f *testing.F) {
	record := appendRecord(nil, 2, Piece{Offset: 3, Stderr: true, Data: []byte("later")})
	f.Add(record, int64(5), false)
	f.Add(record[:headerSize+1], int64(0), true)
	f.Add([]byte("text"), int64(-1), false)
	f.Fuzz(func(t *testing.T, tail []byte, offset int64, summed bool) {
		if summed {
			// A fuzzer cannot find a checksum by itself.
			tail = appendRecord(nil, 2, Piece{Offset: offset, Data: tail, Cut: len(tail)%2 == 0})
		}
		s := open(t, t.TempDir(), 0)
		require.NoError(t, os.MkdirAll(s.dir, 0o700))
		require.NoError(t, os.WriteFile(s.path(1, logSuffix), append(appendRecord(nil, 1, Piece{Data: []byte("sound")}), tail...), 0o600))
		require.LessOrEqual(t, len(text(t, s, 1, 2)), len(tail))
		require.NoError(t, s.Append(1, 1, 5, false, []byte(" and more")))
		require.Equal(t, "sound and more", text(t, s, 1, 1))
	})
}
