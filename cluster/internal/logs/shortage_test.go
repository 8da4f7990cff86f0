//go:build unix

package logs

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk/disktest"
)

// takeAllDescriptors holds them until free is called.
func takeAllDescriptors(t *testing.T) (free func()) {
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: 128}))
	var taken []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		taken = append(taken, file)
	}
	return func() {
		for _, file := range taken {
			require.NoError(t, file.Close())
		}
	}
}

func TestAStoreThatIsShortOfDescriptorsClosesItsOtherLogs(t *testing.T) {
	if !disktest.InOwnProcess(t) {
		return
	}
	s := open(t, t.TempDir(), 0)
	require.NoError(t, s.Append(1, 1, 0, false, []byte("one")))
	defer takeAllDescriptors(t)()
	require.NoError(t, s.Append(2, 2, 0, false, []byte("two")))
	require.Equal(t, "one", text(t, s, 1, 1))
	require.Equal(t, "two", text(t, s, 2, 2))
}

func TestALackOfDescriptorsCostsNeitherAnIndexNorAnAttemptsGoodName(t *testing.T) {
	if !disktest.InOwnProcess(t) {
		return
	}
	dir := t.TempDir()
	s := open(t, dir, 0)
	large := strings.Repeat("x", maxRecentBytes/16)
	require.NoError(t, s.Append(1, 1, 0, false, []byte(large)))
	require.NoError(t, s.Close())

	s = open(t, dir, 0)
	last, err := os.Open(os.DevNull)
	require.NoError(t, err)
	free := takeAllDescriptors(t)
	require.NoError(t, last.Close())
	require.ErrorIs(t, s.Append(1, 2, 0, false, []byte("later")), syscall.EMFILE)
	free()

	require.FileExists(t, s.path(1, indexSuffix))
	require.NoError(t, s.Append(1, 2, 0, false, []byte("later")))
	require.NoError(t, s.Refused(2))
	require.Equal(t, "later", text(t, s, 1, 2))
}
