package logs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, dir string, maxBytes int64) *Store {
	s, err := Open(dir, Config{MaxBytes: maxBytes})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func pieces(t assert.TestingT, s *Store, workflow int64, attempt uint64, from int64) (all []Piece) {
	assert.NoError(t, s.Read(workflow, attempt, from, func(p Piece) error {
		all = append(all, p)
		return nil
	}))
	return all
}

func text(t assert.TestingT, s *Store, workflow int64, attempt uint64) string {
	var all strings.Builder
	for _, p := range pieces(t, s, workflow, attempt, 0) {
		all.Write(p.Data)
	}
	return all.String()
}

func TestKeepsEachByteOnceWhateverIsResent(t *testing.T) {
	type cell struct {
		value  byte
		stderr bool
	}
	s := open(t, t.TempDir(), 0)
	var attempt uint64
	rapid.Check(t, func(t *rapid.T) {
		attempt++
		model := map[int64]cell{}
		for fill := range byte(rapid.IntRange(1, 20).Draw(t, "appends")) {
			offset, size := rapid.Int64Range(0, 200).Draw(t, "offset"), rapid.IntRange(0, 30).Draw(t, "size")
			stderr := fill%2 == 0
			require.NoError(t, s.Append(1, attempt, offset, stderr, bytes.Repeat([]byte{fill}, size)))
			for at := offset; at < offset+int64(size); at++ {
				if _, stored := model[at]; !stored {
					model[at] = cell{fill, stderr}
				}
			}
			if rapid.IntRange(0, 30).Draw(t, "save") == 17 {
				require.NoError(t, s.use(1, true, func(f *logFile) error { return f.saveIndexPast(1, 1) }))
			}
		}
		next := rapid.Int64Range(0, 100).Draw(t, "from")
		for at := range next {
			delete(model, at)
		}
		got := map[int64]cell{}
		for _, p := range pieces(t, s, 1, attempt, next) {
			require.GreaterOrEqual(t, p.Offset, next)
			for i, value := range p.Data {
				got[p.Offset+int64(i)] = cell{value, p.Stderr}
			}
			next = p.Offset + int64(len(p.Data))
		}
		require.Equal(t, model, got)
	})
}

func TestLargeOutputComesBackInBoundedPieces(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	want := strings.Repeat("0123456789", 300_000)
	require.NoError(t, s.Append(1, 1, 0, false, []byte(want)))
	require.Equal(t, want, text(t, s, 1, 1))
	stop := errors.New("stop")
	require.Equal(t, stop, s.Read(1, 1, 0, func(p Piece) error {
		require.Len(t, p.Data, MaxPiece)
		return stop
	}))
}

func TestALogIsCutOnceWithAMarker(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 10)
	require.NoError(t, s.Append(1, 1, 0, false, []byte("0123456789")))
	require.Len(t, pieces(t, s, 1, 1, 0), 1, "a log that just fits is whole")
	require.NoError(t, s.Append(1, 1, 5, false, []byte("56789abc")))
	require.NoError(t, s.Append(1, 1, 500, false, []byte("more")))
	require.NoError(t, s.Append(1, 2, 500, false, []byte("only a late part")))
	require.NoError(t, s.Close())

	s = open(t, dir, 0)
	require.NoError(t, s.Append(1, 1, 10, false, []byte("after the limit was lifted")))
	all := pieces(t, s, 1, 1, 0)
	require.Len(t, all, 2)
	marker := all[1]
	require.True(t, marker.Cut && marker.Stderr)
	require.EqualValues(t, 10, marker.Offset)
	require.Contains(t, string(marker.Data), "--max-log")
	require.Empty(t, pieces(t, s, 1, 1, marker.Offset+int64(len(marker.Data))))
	require.Equal(t, []Piece{marker}, pieces(t, s, 1, 2, 0))
}

func TestALoweredLimitCutsAfterWhatIsStored(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 0)
	require.NoError(t, s.Append(1, 1, 0, false, []byte("0123456789")))
	require.NoError(t, s.Close())
	s = open(t, dir, 4)
	require.NoError(t, s.Append(1, 1, 10, false, []byte("abc")))
	require.Regexp(t, `^0123456789\nmuster: the log is cut`, text(t, s, 1, 1))
}

func TestOutputOutlivesAProcessThatNeverClosedIt(t *testing.T) {
	dir, left := t.TempDir(), t.TempDir()
	s := open(t, dir, 0)
	const lines = maxRecentExtents + 500
	var want strings.Builder
	for i := range uint64(lines) {
		require.NoError(t, s.Append(1, i+1, 0, false, fmt.Append(nil, i)))
		require.NoError(t, s.Append(1, 0, int64(want.Len()), false, fmt.Append(nil, i)))
		fmt.Fprint(&want, i)
	}
	require.NoError(t, os.CopyFS(left, os.DirFS(dir)))

	r, err := OpenReadOnly(left)
	require.NoError(t, err)
	for i := range uint64(lines) {
		require.Equal(t, fmt.Sprint(i), text(t, r, 1, i+1))
	}
	require.Equal(t, want.String(), text(t, r, 1, 0))
	require.ErrorIs(t, r.Append(1, 1, 0, false, []byte("x")), ErrReadOnly)
	require.NoError(t, r.Close())
}

func TestATornTailIsDroppedAndCanBeSentAgain(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 0)
	require.NoError(t, s.Append(1, 1, 0, false, []byte("whole ")))
	require.NoError(t, s.Append(1, 1, 6, false, []byte("torn")))
	require.NoError(t, s.Close())
	require.NoError(t, os.Truncate(s.path(1, logSuffix), 2*headerSize+8))

	s = open(t, dir, 0)
	require.Equal(t, "whole ", text(t, s, 1, 1))
	require.NoError(t, s.Append(1, 1, 0, false, []byte("whole again")))
	require.Equal(t, "whole again", text(t, s, 1, 1))
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	for name, harm := range map[string]func([]byte) []byte{
		"emptied": func([]byte) []byte { return nil },
		"cut":     func(b []byte) []byte { return b[:3*os.Getpagesize()] },
		"zeroed":  func(b []byte) []byte { clear(b[4*os.Getpagesize():][:os.Getpagesize()]); return b },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir, 0)
			for i := range uint64(1000) {
				require.NoError(t, s.Append(1, i, 0, false, fmt.Append(nil, i)))
			}
			require.NoError(t, s.Close())
			content, err := os.ReadFile(s.path(1, indexSuffix))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(s.path(1, indexSuffix), harm(content), 0o600))

			s = open(t, dir, 0)
			for i := range uint64(1000) {
				require.Equal(t, fmt.Sprint(i), text(t, s, 1, i))
			}
		})
	}
}

func TestMoreWorkflowsThanOpenFilesAppendAtOnce(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	var writers sync.WaitGroup
	for n := range 4 * maxOpen {
		writers.Go(func() {
			workflow, attempt := int64(n/2), uint64(n)
			for offset := range 5 {
				assert.NoError(t, s.Append(workflow, attempt, int64(offset), false, []byte("x")))
				assert.Len(t, text(t, s, workflow, attempt), offset+1)
			}
		})
	}
	writers.Wait()
	require.LessOrEqual(t, len(s.pool.slots), maxOpen)
}

func TestFilesAppearWithOutputAndGoWithForget(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 0)
	require.Empty(t, pieces(t, s, 1, 1, 0))
	require.NoError(t, s.Append(1, 1, 0, false, nil))
	require.NoError(t, s.Forget(1))
	require.NoDirExists(t, filepath.Join(dir, folderName))

	for _, workflow := range []int64{10, 9, 2} {
		require.NoError(t, s.Append(workflow, 1, 0, false, []byte("x")))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, folderName, "3"), nil, 0o600))
	require.NoError(t, s.Forget(2))
	workflows, err := s.Workflows()
	require.NoError(t, err)
	require.Equal(t, []int64{9, 10}, workflows)
	require.Empty(t, pieces(t, s, 2, 1, 0))

	require.NoError(t, s.Close())
	require.ErrorIs(t, s.Append(9, 1, 1, false, []byte("x")), ErrClosed)
}

func BenchmarkOneLineAnAttempt(b *testing.B) {
	line := []byte("one line of output\n")
	b.Run("append", func(b *testing.B) {
		s := open(b, b.TempDir(), 0)
		for attempt := uint64(0); b.Loop(); attempt++ {
			require.NoError(b, s.Append(1, attempt, 0, false, line))
		}
	})
	b.Run("read", func(b *testing.B) {
		const attempts = 1_000_000
		s := open(b, b.TempDir(), 0)
		for attempt := range uint64(attempts) {
			require.NoError(b, s.Append(1, attempt, 0, false, line))
		}
		for attempt := uint64(0); b.Loop(); attempt++ {
			pieces(b, s, 1, attempt%attempts, 0)
		}
	})
}
