// Package storetest is the suite that every [filestore.Store] passes.
package storetest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Run tests the stores that open gives, each of which must be empty.
func Run(t *testing.T, open func(t *testing.T) filestore.Store) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, filestore.Store)
	}{
		{"AnEmptyStoreHasNothing", anEmptyStoreHasNothing},
		{"AFileIsReadFromAnyOffset", aFileIsReadFromAnyOffset},
		{"WrongContentIsNeverStored", wrongContentIsNeverStored},
		{"ManyFilesAreListedAndRemoved", manyFilesAreListedAndRemoved},
		{"OneFileMayBePutByManyAtOnce", oneFileMayBePutByManyAtOnce},
		{"ALargeFileArrivesInPiecesThroughADepot", aLargeFileArrivesInPiecesThroughADepot},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, open(t)) })
	}
}

// Content gives bytes that follow from their number, and do not compress.
func Content(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, size))).Read(content) // It never fails.
	return content
}

// File makes a file to be put.
func File(content []byte) filestore.Incoming {
	return filestore.Incoming{Hash: sha256.Sum256(content), Size: int64(len(content)), Content: bytes.NewReader(content)}
}

func put(t *testing.T, store filestore.Store, files ...filestore.Incoming) error {
	return store.Put(t.Context(), files)
}

func sizes(t *testing.T, store filestore.Store, hashes ...wire.Hash) []int64 {
	t.Helper()
	sizes, err := store.Sizes(t.Context(), hashes)
	require.NoError(t, err)
	return sizes
}

func list(t *testing.T, store filestore.Store) map[wire.Hash]int64 {
	t.Helper()
	listed := map[wire.Hash]int64{}
	for info, err := range store.List(t.Context()) {
		require.NoError(t, err)
		require.NotContains(t, listed, info.Hash)
		require.False(t, info.Stored.IsZero())
		listed[info.Hash] = info.Size
	}
	return listed
}

func requireReads(t *testing.T, store filestore.Store, content []byte, offset int) {
	t.Helper()
	reader, size, err := store.Open(t.Context(), sha256.Sum256(content), int64(offset))
	require.NoError(t, err, "at %d of %d", offset, len(content))
	read, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	require.EqualValues(t, len(content), size)
	require.True(t, bytes.Equal(content[min(offset, len(content)):], read), "at %d of %d", offset, len(content))
}

func anEmptyStoreHasNothing(t *testing.T, store filestore.Store) {
	hash := File(nil).Hash
	assert.Equal(t, []int64{filestore.Absent}, sizes(t, store, hash))
	assert.Empty(t, sizes(t, store))
	assert.Empty(t, list(t, store))
	for _, offset := range []int64{0, 5} {
		_, _, err := store.Open(t.Context(), hash, offset)
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
	assert.NoError(t, store.Remove(t.Context(), []wire.Hash{hash}))
	assert.NoError(t, store.Remove(t.Context(), nil))
	assert.NoError(t, put(t, store))
}

func aFileIsReadFromAnyOffset(t *testing.T, store filestore.Store) {
	for _, size := range []int{0, 1, 1<<20 + 3} {
		content := Content(size)
		require.NoError(t, put(t, store, File(content)))
		assert.Equal(t, []int64{int64(size)}, sizes(t, store, File(content).Hash))
		for _, offset := range []int{0, size / 2, max(size-1, 0), size, size + 7} {
			requireReads(t, store, content, offset)
		}
	}
}

func wrongContentIsNeverStored(t *testing.T, store filestore.Store) {
	content := Content(100)
	other, short, long := File(content), File(content), File(content)
	other.Content = bytes.NewReader(make([]byte, 100))
	short.Size--
	long.Size++
	for _, wrong := range []filestore.Incoming{other, short, long} {
		require.ErrorIs(t, put(t, store, wrong), filestore.ErrMismatch)
	}
	assert.Empty(t, list(t, store))

	require.NoError(t, put(t, store, File(content)))
	require.ErrorIs(t, put(t, store, other), filestore.ErrMismatch)
	requireReads(t, store, content, 0)
}

func manyFilesAreListedAndRemoved(t *testing.T, store filestore.Store) {
	var files []filestore.Incoming
	var hashes []wire.Hash
	want := map[wire.Hash]int64{}
	for size := range 80 {
		file := File(Content(size))
		files = append(files, file)
		hashes = append(hashes, file.Hash)
		want[file.Hash] = file.Size
	}
	require.NoError(t, put(t, store, append(files, files[3])...))
	assert.Equal(t, want, list(t, store))
	for _, err := range store.List(t.Context()) {
		require.NoError(t, err)
		break // A listing may be left early.
	}

	require.NoError(t, store.Remove(t.Context(), hashes[2:]))
	assert.Equal(t, []int64{1, filestore.Absent, 0, 1}, sizes(t, store, hashes[1], hashes[2], hashes[0], hashes[1]))
	assert.Len(t, list(t, store), 2)
	require.NoError(t, put(t, store, files[2]))
	requireReads(t, store, Content(2), 0)
}

func oneFileMayBePutByManyAtOnce(t *testing.T, store filestore.Store) {
	content := Content(5000)
	file := File(content)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			assert.NoError(t, put(t, store, file))
			stored, err := store.Sizes(t.Context(), []wire.Hash{file.Hash})
			assert.NoError(t, err)
			assert.Equal(t, []int64{file.Size}, stored)
		})
	}
	senders.Wait()
	assert.Len(t, list(t, store), 1)
	requireReads(t, store, content, 0)
}

func aLargeFileArrivesInPiecesThroughADepot(t *testing.T, store filestore.Store) {
	depot := filestore.NewDepot(t.TempDir(), store, filestore.Config{})
	defer depot.Close()
	content := Content(messages.MaxPieceBytes + 1000)
	file := File(content)
	for offset := int64(0); ; {
		piece := &messages.FilePiece{Hash: file.Hash[:], Size: file.Size, Offset: offset, Data: content[offset:min(offset+messages.MaxPieceBytes, file.Size)]}
		response, err := depot.Send(t.Context(), &messages.SendFilesRequest{Pieces: []*messages.FilePiece{piece}})
		require.NoError(t, err)
		if len(response.GetLacking()) == 0 {
			break
		}
		offset = response.GetLacking()[0].GetOffset()
		require.Positive(t, offset)
	}
	requireReads(t, store, content, 0)
	require.NoError(t, depot.Verify(t.Context(), file.Hash))
}
