package filestore

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/messages/wire"
)

// namesAtOnce is how many names a listing reads at a time.
const namesAtOnce = 1024

// Disk is the [Store] in a data directory. Each file is files/stored/HASH, and all lie in that one folder so that one sync
// covers the names of any number of them.
type Disk struct {
	config         Config
	stored, drafts string
	room           room
	// drafted numbers the drafts.
	drafted atomic.Uint64
	// settle syncs the names that an earlier process may have been killed before syncing.
	settle func() error

	// counting is held while the files are counted, and while any are added or removed. It guards the fields below it.
	counting sync.Mutex
	counted  bool
	prepared bool
	used     amount
	// promised is what the puts in progress are about to add.
	promised amount
	puts     uint64

	mu sync.Mutex
	// unsynced holds the files whose names are not durable yet, each with the number of the put that made it.
	unsynced map[wire.Hash]uint64
}

// NewDisk does not touch the disk. The caller must hold the directory's lock, or else only read.
func NewDisk(dataDir string, config Config) *Disk {
	d := &Disk{config: config.withDefaults(dataDir), stored: folder(dataDir, "stored"), drafts: folder(dataDir, "drafts")}
	d.room.space = d.config.Space
	d.unsynced = map[wire.Hash]uint64{}
	d.settle = sync.OnceValue(d.syncNames)
	return d
}

func (d *Disk) pathOf(hash wire.Hash) string {
	return d.stored + string(filepath.Separator) + hash.String()
}

func parseName(name string) (hash wire.Hash, ok bool) {
	raw, err := hex.DecodeString(name)
	if err != nil || len(raw) != len(hash) {
		return hash, false
	}
	return wire.Hash(raw), wire.Hash(raw).String() == name
}

func (d *Disk) sizeOf(hash wire.Hash) (int64, error) {
	info, err := os.Lstat(d.pathOf(hash))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Absent, nil
	case err != nil:
		return Absent, err
	}
	return info.Size(), nil
}

func (d *Disk) isUnsynced(hash wire.Hash) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unsynced[hash] != 0
}

// Sizes implements [Store].
func (d *Disk) Sizes(ctx context.Context, hashes []wire.Hash) ([]int64, error) {
	sizes := make([]int64, len(hashes))
	for i, hash := range hashes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		size, err := d.sizeOf(hash)
		if err != nil {
			return nil, err
		}
		// If the sync fails, so will that of the next put. Until then, what is stored can at least be read.
		if size != Absent {
			_ = d.settle()
		}
		sizes[i] = size
		if d.isUnsynced(hash) {
			sizes[i] = Absent
		}
	}
	return sizes, nil
}

// Open implements [Store].
func (d *Disk) Open(_ context.Context, hash wire.Hash, offset int64) (io.ReadCloser, int64, error) {
	f, err := os.Open(d.pathOf(hash))
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err == nil && offset > 0 {
		_, err = f.Seek(min(offset, info.Size()), io.SeekStart)
	}
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

// List implements [Store].
func (d *Disk) List(ctx context.Context) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if err := d.list(ctx, func(info Info) bool { return yield(info, nil) }); err != nil {
			yield(Info{}, err)
		}
	}
}

func (d *Disk) list(ctx context.Context, yield func(Info) bool) error {
	dir, err := os.Open(d.stored)
	if err != nil {
		return unlessAbsent(err)
	}
	defer func() { _ = dir.Close() }()
	for ctx.Err() == nil {
		// Readdir passes over the files that have gone meanwhile.
		files, err := dir.Readdir(namesAtOnce)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, file := range files {
			if hash, ours := parseName(file.Name()); ours && !yield(Info{hash, file.Size(), file.ModTime()}) {
				return nil
			}
		}
	}
	return ctx.Err()
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Touch has files listed as if they had been stored just now. It passes over those that are absent.
func (d *Disk) Touch(hashes []wire.Hash) error {
	now := time.Now()
	for _, hash := range hashes {
		if err := unlessAbsent(os.Chtimes(d.pathOf(hash), now, now)); err != nil {
			return err
		}
	}
	return nil
}

// Remove implements [Store].
func (d *Disk) Remove(ctx context.Context, hashes []wire.Hash) error {
	for _, hash := range hashes {
		if err := d.remove(ctx, hash); err != nil {
			return err
		}
	}
	return nil
}

func (d *Disk) remove(ctx context.Context, hash wire.Hash) error {
	d.counting.Lock()
	defer d.counting.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	size, err := d.sizeOf(hash)
	if size == Absent {
		return err
	}
	if err := os.Remove(d.pathOf(hash)); err != nil {
		return unlessAbsent(err)
	}
	d.used = d.used.minus(amount{1, size})
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.unsynced, hash)
	return nil
}

// Usage is what a [Disk] holds.
type Usage struct {
	Files, Bytes int64
	// Limit is the most bytes that it may hold.
	Limit int64
}

// Usage lists the files the first time that they have to be counted, and is quick from then on.
func (d *Disk) Usage() (Usage, error) {
	d.counting.Lock()
	defer d.counting.Unlock()
	err := d.count()
	return Usage{d.used.files, d.used.bytes, d.limit()}, err
}

// count is called with counting held. It takes no context, because a count that its callers gave up on would never end.
func (d *Disk) count() error {
	if d.counted {
		return nil
	}
	d.used = amount{}
	err := d.list(context.Background(), func(info Info) bool {
		d.used = d.used.plus(amount{1, info.Size})
		return true
	})
	d.counted = err == nil
	return err
}

// limit is worked out each time, because a file system may be enlarged under a server that runs.
func (d *Disk) limit() int64 {
	if d.config.Limit != 0 {
		return d.config.Limit
	}
	if space, known := d.config.Space(); known {
		return space.Total / 2
	}
	return math.MaxInt64
}

// Fits gives an [ErrFull] if so many more files and bytes would be over a limit. A [Depot] asks any store that has this
// method, so that it can refuse files before they are sent.
func (d *Disk) Fits(files, bytes int64) error {
	d.counting.Lock()
	defer d.counting.Unlock()
	return d.fits(amount{files, bytes})
}

// fits is called with counting held.
func (d *Disk) fits(wanted amount) error {
	if err := d.count(); err != nil {
		return err
	}
	held, limit := d.used.plus(d.promised), d.limit()
	switch {
	case wanted.files == 0:
	case held.files+wanted.files > MaxFiles:
		return fmt.Errorf("%w: it holds %d files, and %d more would be over its limit of %d; forget workflows that are no longer needed",
			ErrFull, held.files, wanted.files, MaxFiles)
	case held.bytes+wanted.bytes > limit:
		return fmt.Errorf("%w: it holds %s, and %s more would be over its limit of %s; raise --files-size, or forget workflows that are no longer needed",
			ErrFull, sizeText(held.bytes), sizeText(wanted.bytes), sizeText(limit))
	}
	return nil
}
