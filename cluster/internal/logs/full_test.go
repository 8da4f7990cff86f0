//go:build unix

package logs

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
)

func TestAFullDiskGivesAnErrorAndRecovers(t *testing.T) {
	if !disktest.InOwnProcess(t) {
		return
	}
	dir := t.TempDir()
	s := open(t, dir, 0)
	large := strings.Repeat("x", 100<<10)
	require.NoError(t, s.Append(1, 1, 0, false, []byte("start ")))

	free := disktest.Fill(t)
	require.ErrorIs(t, s.Append(1, 1, 6, false, []byte(large)), syscall.EFBIG)
	require.Equal(t, "start ", text(t, s, 1, 1))
	require.ErrorIs(t, s.Refused(1), syscall.EFBIG)
	require.NoError(t, s.Refused(2))
	free()

	require.NoError(t, s.Append(1, 1, 6, false, []byte(large)))
	require.NoError(t, s.Close())
	require.Equal(t, "start "+large, text(t, open(t, dir, 0), 1, 1))
}

func TestOutputLeavesTheLastOfTheDiskToTheState(t *testing.T) {
	for total, kept := range map[int64]int64{1 << 40: 64 << 20, 80 << 20: 10 << 20, 4 << 20: 512 << 10} {
		s, free := open(t, t.TempDir(), 0), kept+100
		s.room.space = func() (disk.Space, bool) { return disk.Space{Free: free, Total: total}, true }
		require.NoError(t, s.Append(1, 1, 0, false, make([]byte, 100)))

		free -= 100
		err := s.Append(1, 1, 100, false, []byte("x"))
		require.ErrorIs(t, err, syscall.ENOSPC)
		require.ErrorContains(t, err, s.path(1, logSuffix))
		require.NotContains(t, err.Error(), " 0 MiB")

		free++
		require.NoError(t, s.Append(1, 1, 100, false, []byte("x")))
	}
}

func TestOnlyTheLatestRefusalsAreRemembered(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	for attempt := range uint64(maxRefusals + 1) {
		s.refusals.note(attempt, syscall.ENOSPC)
	}
	require.NoError(t, s.Refused(0))
	require.Error(t, s.Refused(1))
}
