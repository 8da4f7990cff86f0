//go:build unix

package filesys_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filesys"
)

func TestAPathLiesInAFolderOnlyByWholeNames(t *testing.T) {
	for _, c := range []struct{ folder, path, want string }{
		{"/a", "/a", "."}, {"/a", "/a/b/c", "b/c"}, {"/", "/a", "a"}, {"/a", "/ab", ""}, {"/a/b", "/a", ""},
	} {
		inner, inside := filesys.Within(c.folder, c.path)
		require.Equal(t, c.want != "", inside, c)
		if inside {
			require.Equal(t, c.want, inner)
		}
	}
}

func TestTwoDotsLeadAboveALinksTarget(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "far", "deep"), 0o777))
	require.NoError(t, os.Symlink("far/deep", filepath.Join(dir, "link")))
	require.NoError(t, os.Symlink("circle", filepath.Join(dir, "circle")))
	for name, want := range map[string]string{"link/x": "link/x", "link/../x": "far/x", "far/../x": "x", "circle/../x": "x"} {
		require.Equal(t, filepath.Join(dir, want), filesys.Locate(filesys.Local, dir, name), name)
	}
}

func TestAConfinedDiskWritesNothingOutsideItsFolder(t *testing.T) {
	inside, outside := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(outside, filepath.Join(inside, "link")))
	root, err := os.OpenRoot(inside)
	require.NoError(t, err)
	defer func() { require.NoError(t, root.Close()) }()
	disk := filesys.Confine(root)

	require.NoError(t, disk.Append(filepath.Join(inside, "file"), nil))
	for _, path := range []string{filepath.Join(outside, "new"), filepath.Join(inside, "link", "new")} {
		require.Error(t, disk.Append(path, nil))
		require.Error(t, disk.MkdirAll(path))
		require.Error(t, disk.Rename(filepath.Join(inside, "file"), path))
	}
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Empty(t, entries)
}
