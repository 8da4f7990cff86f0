//go:build unix

package s3_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/filestore/storetest"
)

func requireCounts(t *testing.T, path string, version int, needed, held int64) {
	t.Helper()
	gotNeeded, gotHeld, err := cluster.FilesInBackup(path)
	require.NoError(t, err)
	require.Equal(t, []int64{needed, held}, []int64{gotNeeded, gotHeld})
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.HasPrefix(text, fmt.Appendf(nil, "muster backup %d\n", version)), "%.20q", text)
}

func inspect(t *testing.T, n node) *cluster.Archive {
	require.NoError(t, n.Close())
	archive, err := cluster.Inspect(n.config.Dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = archive.Close() })
	return archive
}

func TestABackupWithFilesMovesThemFromDiskToABucketAndBack(t *testing.T) {
	t.Parallel()
	large := storetest.Content(3 << 20)
	first := open(t, cluster.Config{})
	double(t, first, large)
	double(t, first, nil)
	path := backUp(t, first, true)
	requireCounts(t, path, 3, 3, 3)

	files := newBucket(t)
	second := open(t, cluster.Config{Files: files, Restore: path})
	assert.NotContains(t, second.log.String(), "lacks")
	archive := inspect(t, second)
	archive.UseFiles(func(location string) (cluster.FileStore, error) {
		assert.Equal(t, filestore.BucketOf(files).Location(), location)
		return files, nil
	})
	path = backUp(t, archive, true)
	requireCounts(t, path, 3, 3, 3)

	third := open(t, cluster.Config{Restore: path})
	for _, content := range [][]byte{nil, large, bytes.Repeat(large, 2)} {
		assert.True(t, serves(t, third, content))
	}
}

func TestARestoreWithoutFilesSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	files := newBucket(t)
	first := open(t, cluster.Config{Files: files})
	one, two := double(t, first, []byte("a")), double(t, first, []byte("b"))
	path := backUp(t, first, false)
	requireCounts(t, path, 2, 4, 0)

	restored := open(t, cluster.Config{Restore: path})
	assert.Contains(t, restored.log.String(), fmt.Sprintf("lacks 4 staged files (6 B) of workflows %d, %d:", one, two))
	assert.Contains(t, restored.log.String(), "--files "+filestore.BucketOf(files).Location())
	double(t, restored, []byte("a"))
	requireCounts(t, backUp(t, restored, true), 3, 4, 2)
}

func TestADamagedFileIsLeftOutOfABackupAndADamagedBackupIsRefused(t *testing.T) {
	t.Parallel()
	first := open(t, cluster.Config{})
	double(t, first, []byte("abc"))
	double(t, first, []byte("def"))
	archive := inspect(t, first)
	for content, damaged := range map[string]string{"abc": "abd", "def": "d"} {
		stored := filepath.Join(first.config.Dir, "files", "stored", fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
		require.NoError(t, os.Remove(stored))
		require.NoError(t, os.WriteFile(stored, []byte(damaged), 0o600))
	}
	path := backUp(t, archive, true)
	requireCounts(t, path, 3, 4, 2)
	restored := open(t, cluster.Config{Restore: path})
	assert.Contains(t, restored.log.String(), "lacks 2 staged files")
	assert.True(t, serves(t, restored, []byte("abcabc")))

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, spoiled := range [][]byte{whole[:len(whole)-40], bytes.Replace(whole, []byte("defdef"), []byte("defdeg"), 1)} {
		require.NoError(t, os.WriteFile(path, spoiled, 0o600))
		refused(t, cluster.Config{Restore: path}, "cut short or damaged")
	}
}

func TestABackupWithFilesKeepsTheOlderFormatIfThereAreNone(t *testing.T) {
	t.Parallel()
	first := open(t, cluster.Config{NoWorker: true})
	plain, err := os.ReadFile(backUp(t, first, false))
	require.NoError(t, err)
	requireCounts(t, backUp(t, first, true), int(plain[len("muster backup ")]-'0'), 0, 0)
}
