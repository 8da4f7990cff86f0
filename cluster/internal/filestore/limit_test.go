package filestore_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/state/disk"
)

func TestTheDefaultLimitGrowsWithTheFileSystem(t *testing.T) {
	space := disk.Space{Total: 1 << 20, Free: 1 << 20}
	store := filestore.NewDisk(t.TempDir(), filestore.Config{Space: func() (disk.Space, bool) { return space, true }})
	require.ErrorIs(t, store.Fits(1, 1<<20), filestore.ErrFull)
	space = disk.Space{Total: 1 << 30, Free: 1 << 30}
	require.NoError(t, store.Fits(1, 1<<20))
}
