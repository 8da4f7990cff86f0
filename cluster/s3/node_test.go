//go:build unix

package s3_test

import (
	"crypto/sha256"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/filestore/storetest"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var onDisk cluster.FileStore

func TestAStagedWorkflowRunsOnABucketAndOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	files, content := newBucket(t), storetest.Content(9<<20)
	first := open(t, server(files))
	second := open(t, first.joiner(t, files))
	open(t, first.joiner(t, files))
	double(t, second, content)
	assert.NoDirExists(t, filepath.Join(first.config.Dir, "files", "stored"))
	require.NoError(t, first.Close())
	assert.True(t, serves(t, second, content))
}

func TestAServerWithAnotherStoreIsRefused(t *testing.T) {
	t.Parallel()
	files := newBucket(t)
	location := filestore.BucketOf(files).Location()
	elsewhere := filestore.HandleOf(lookalike{filestore.BucketOf(newBucket(t)), location})
	first := open(t, server(files))
	refused(t, first.joiner(t, onDisk), "start this server with --files "+location)
	refused(t, first.joiner(t, newBucket(t)), "start this server with --files "+location)
	refused(t, first.joiner(t, elsewhere), "lacks this cluster's marker")
	refused(t, server(files), "belongs to another cluster")
	require.NoError(t, first.Close())

	refused(t, first.with(onDisk), "start this server with --files "+location)
	refused(t, first.with(elsewhere), "lacks this cluster's marker")
	open(t, first.config)
}

func TestAClusterWithFilesOnItsDisksTakesNoBucket(t *testing.T) {
	t.Parallel()
	private := open(t, cluster.Config{})
	double(t, private, []byte("a"))
	require.NoError(t, private.Close())
	refused(t, private.with(newBucket(t)), "start this server without --files")
}

func TestServersThatHaveStagedNothingTakeABucketOneAtATime(t *testing.T) {
	t.Parallel()
	files := newBucket(t)
	first := open(t, server(onDisk))
	second := open(t, first.joiner(t, onDisk))
	require.NoError(t, first.Close())
	first = open(t, first.with(files))
	_, err := submitDouble(t, first, []byte("a"))
	require.ErrorContains(t, err, "start all servers with the same --files")

	require.NoError(t, second.Close())
	second = open(t, second.with(files))
	double(t, first, []byte("a"))
	require.NoError(t, second.Close())
	refused(t, second.with(onDisk), "start this server with --files")
}

func TestOnlyAServerThatHasRunBeforeStartsWhileItsBucketIsDown(t *testing.T) {
	t.Parallel()
	files := newBucket(t)
	unreachable := filestore.HandleOf(down{filestore.BucketOf(files)})
	refused(t, server(unreachable), "cannot reach the store")
	first := open(t, server(files))
	require.NoError(t, first.Close())
	first = open(t, first.with(unreachable))
	assert.Contains(t, first.log.String(), "staged work waits")
}

func TestARestoredCopyRemovesNothingUntilItClaimsTheBucket(t *testing.T) {
	t.Parallel()
	files := newBucket(t)
	bucket := filestore.BucketOf(files)
	original := open(t, cluster.Config{Files: files, FilesSpare: -1})
	double(t, original, []byte("before"))
	path := backUp(t, original, false)
	double(t, original, []byte("after"))
	stored := func(content string) bool {
		sizes, err := bucket.Sizes(t.Context(), []wire.Hash{sha256.Sum256([]byte(content))})
		return assert.NoError(t, err) && sizes[0] != filestore.Absent
	}

	// A private node sweeps as it starts.
	restored := open(t, cluster.Config{Files: files, FilesSpare: -1, Restore: path})
	assert.NotContains(t, restored.log.String(), "lacks")
	require.Eventually(t, func() bool { return strings.Contains(restored.log.String(), "claim-files") }, time.Minute, 10*time.Millisecond)
	assert.True(t, serves(t, restored, []byte("beforebefore")))
	require.NoError(t, restored.Close())
	restored = open(t, restored.config)
	assert.True(t, stored("after"))

	location, err := cluster.ClaimFiles(testContext(t), restored)
	require.NoError(t, err)
	assert.Equal(t, bucket.Location(), location)
	require.NoError(t, restored.Close())
	open(t, restored.config)
	require.Eventually(t, func() bool { return !stored("after") }, time.Minute, 10*time.Millisecond)
	assert.True(t, stored("before"))

	require.NoError(t, original.Close())
	original = open(t, original.config)
	require.Eventually(t, func() bool { return strings.Contains(original.log.String(), "claim-files") }, time.Minute, 10*time.Millisecond)
}

func TestAClientTokenCannotClaimTheBucket(t *testing.T) {
	t.Parallel()
	first := open(t, server(newBucket(t)))
	remote, err := cluster.Connect(testContext(t), first.token(t, "client"))
	require.NoError(t, err)
	defer func() { _ = remote.Close() }()
	_, err = cluster.ClaimFiles(testContext(t), remote)
	assert.Equal(t, messages.Refusal_CODE_DENIED, messages.CodeOf(err))
}
