package disk

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBlocksAreCountedInFragmentsNotInTheBestSizeToWrite(t *testing.T) {
	space, known := spaceIn(&syscall.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 1000, Bfree: 10, Bavail: 10})
	require.True(t, known)
	require.Equal(t, Space{Free: 40_960, Total: 4_096_000}, space)
}

func TestReservedBlocksCanBeLeftOutForRootToo(t *testing.T) {
	space, _ := spaceIn(&syscall.Statfs_t{Frsize: 4096, Blocks: 1000, Bfree: 600, Bavail: 10})
	require.Equal(t, Space{Free: 40_960, Total: 4_096_000}, space.unreserved())
}
