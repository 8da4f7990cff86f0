package project

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheLockFileIsOpenForWritingAsNFSRequires(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	unlock, err := Lock(t.Context(), root, nil)
	require.NoError(t, err)
	defer unlock()

	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == filepath.Join(root, Folder, lockName) {
			// The mode of the link shows how the file was opened.
			link, err := os.Lstat(descriptor)
			require.NoError(t, err)
			require.NotZero(t, link.Mode()&0o200)
			return
		}
	}
	t.Fatal("the lock file is not open")
}
