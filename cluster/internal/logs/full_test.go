//go:build unix

package logs

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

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
	free()

	require.NoError(t, s.Append(1, 1, 6, false, []byte(large)))
	require.NoError(t, s.Close())
	require.Equal(t, "start "+large, text(t, open(t, dir, 0), 1, 1))
}
