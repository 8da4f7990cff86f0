package testkit

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// fileCache is a worker's copies of staged files. It has no bound, and outlasts the worker's process, as its disk would.
type fileCache struct {
	files map[wire.Hash]*cachedFile
	// partial holds the downloads that have begun.
	partial arrivals
	// uses orders the files by their last use.
	uses    int
	fetched int64
}

type cachedFile struct {
	content []byte
	lastUse int
}

func (c *fileCache) has(file *messages.StagedFile) bool {
	return len(file.Hash) == 0 || c.files[wire.Hash(file.Hash)] != nil
}

func (c *fileCache) put(hash wire.Hash, content []byte) {
	if c.files == nil {
		c.files = map[wire.Hash]*cachedFile{}
	}
	c.files[hash] = &cachedFile{content: content}
	c.use(hash)
}

func (c *fileCache) use(hash wire.Hash) []byte {
	c.uses++
	c.files[hash].lastUse = c.uses
	return c.files[hash].content
}

// receive passes over a piece that does not go on from what has arrived.
func (c *fileCache) receive(piece *messages.FilePiece, stored fileStore) {
	hash := wire.Hash(piece.Hash)
	c.fetched += int64(len(piece.Data))
	if c.files[hash] != nil || piece.Offset != int64(len(c.partial[hash])) {
		return
	}
	if c.partial == nil {
		c.partial = arrivals{}
	}
	c.partial[hash] = appendPiece(c.partial[hash], piece)
	content := c.partial[hash]
	if int64(len(content)) != piece.Size {
		return
	}
	if bytes.Equal(content, stored[hash]) {
		// Sharing the store's memory makes each later comparison with it immediate.
		content = stored[hash]
	}
	c.put(hash, content)
	delete(c.partial, hash)
}

func (c *fileCache) progress(inputs []*messages.StagedFile) *messages.Progress {
	progress := &messages.Progress{}
	for _, input := range inputs {
		progress.Total += input.Size
		if c.has(input) {
			progress.Done += input.Size
		} else {
			progress.Done += int64(len(c.partial[wire.Hash(input.Hash)]))
		}
	}
	return progress
}

// CachedFiles gives what a hello says of the cache.
func (x *executor) CachedFiles() (hashes [][]byte) {
	cached := x.worker.cache.files
	latestFirst := func(a, b wire.Hash) int { return cmp.Compare(cached[b].lastUse, cached[a].lastUse) }
	for _, hash := range slices.SortedFunc(maps.Keys(cached), latestFirst) {
		if len(cached[hash].content) >= messages.LargeFile && len(hashes) < messages.MaxCachedFilesTold {
			hashes = append(hashes, hash[:])
		}
	}
	return hashes
}

// Fetched is how many bytes of staged files the worker has downloaded.
func (w *Worker) Fetched() int64 {
	w.pool.sim.enter()
	return w.cache.fetched
}
