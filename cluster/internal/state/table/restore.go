package table

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"go.etcd.io/bbolt"
)

// restoreChunk bounds the memory of one transaction of a restore.
const restoreChunk = 16 << 20

// Restore replaces everything with a stream from past [Table.Applied]. It calls ready once the whole
// stream is on disk, and makes the change visible only if that succeeds.
func (t *Table) Restore(stream *Stream, ready func() error) error {
	t.fileMu.Lock()
	defer t.fileMu.Unlock()
	next := &layers{recent: newOverlay(), flushing: newOverlay(), readers: &sync.RWMutex{}, applied: stream.Index}
	path := t.pathFor(stream.Index)
	var err error
	if t.options.ReadOnly {
		err = t.readChunks(stream, func(chunk []change) error {
			for _, c := range chunk {
				next.flushing.Load(c)
			}
			return nil
		})
	} else {
		next.file, err = buildFile(path, func(db *bbolt.DB) error {
			return t.readChunks(stream, func(chunk []change) error {
				return t.options.Drive.Delegate(path, func() error { return writeFile(db, stream.Index, slices.Values(chunk)) })
			})
		})
	}
	if err != nil {
		return err
	}
	if err := ready(); err != nil {
		return errors.Join(err, t.retire(next, path))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	old, oldPath := t.published.Load(), t.path
	next.generation = old.generation + 1
	t.published.Store(next)
	t.flushed.Store(stream.Index)
	t.path, t.recent, t.backlog = path, newOverlay(), 0
	// Closing waits for the views that still read the old file. Open removes it if this fails.
	t.background.Go(func() { _ = t.retire(old, oldPath) })
	return nil
}

func (t *Table) retire(l *layers, path string) error {
	if l.file == nil {
		return nil
	}
	if err := l.closeFile(); err != nil || t.options.ReadOnly {
		return err
	}
	return os.Remove(path)
}

// readChunks calls store at least once.
func (t *Table) readChunks(stream *Stream, store func([]change) error) error {
	var chunk []change
	var size int64
	for !t.stopped() {
		key, value, err := stream.Next()
		if err == io.EOF {
			return store(chunk)
		} else if err != nil {
			return err
		}
		c := change{key, value}
		chunk = append(chunk, c)
		size += c.size()
		if size >= restoreChunk {
			if err := store(chunk); err != nil {
				return err
			}
			chunk, size = chunk[:0], 0
		}
	}
	return ErrClosed
}
