package filecache

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/messages/wire"
)

const (
	// largestRehashed is the size up to which a file is hashed each time that it is used.
	largestRehashed = 256 << 10
	// stride is how much is copied or hashed between two looks at the context.
	stride = 64 << 20
	// nonBlocking saves package os four calls for each file that it opens.
	nonBlocking = syscall.O_NONBLOCK
)

var errDamaged = errors.New("the cached file is damaged")

var buffers = sync.Pool{New: func() any { return new([largestRehashed]byte) }}

func (h *Hold) pathOf(file *Copy) string { return filepath.Join(h.folder, file.Name) }

// place makes one copy. If the cached file is damaged, it removes that and gives errDamaged.
func (h *Hold) place(ctx context.Context, file *Copy) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if file.Size == 0 {
		return h.create(file, func(*os.File) error { return nil })
	}
	if h.placeSpare(file) {
		return nil
	}
	c, e := h.cache, h.entries[file.Key]
	c.mu.Lock()
	whole, version := e.whole, e.version
	c.mu.Unlock()
	if !whole {
		return errDamaged
	}
	err := h.copyFrom(ctx, e, file)
	if errors.Is(err, errDamaged) {
		c.condemn(e, version)
	}
	return err
}

// condemn removes a damaged file, unless another job has noticed the damage first.
func (c *Cache) condemn(e *entry, version int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.version != version {
		return
	}
	_ = os.Remove(c.pathOf(e.Key))
	e.version++
	e.whole = false
	e.arrived.Store(0)
}

func (h *Hold) copyFrom(ctx context.Context, e *entry, file *Copy) error {
	source, err := os.OpenFile(h.cache.pathOf(e.Key), os.O_RDONLY|nonBlocking, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return errDamaged
	} else if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if e.Size <= largestRehashed {
		return h.copySmall(source, file)
	}
	stamp, err := e.check(ctx, source)
	if err != nil {
		return err
	}
	return h.create(file, func(target *os.File) error {
		// Package os leaves this to the kernel, which shares the blocks where the file system can.
		if err := copyInStrides(ctx, target, source, e.Size); err != nil {
			return err
		}
		if after, err := stampOf(source); err != nil || after != stamp {
			return errDamaged
		}
		return nil
	})
}

func (h *Hold) copySmall(source *os.File, file *Copy) error {
	buffer := buffers.Get().(*[largestRehashed]byte)
	defer buffers.Put(buffer)
	content := buffer[:file.Size]
	if _, err := io.ReadFull(source, content); err != nil || sha256.Sum256(content) != file.Hash {
		return errDamaged
	}
	return h.create(file, func(target *os.File) error {
		_, err := target.Write(content)
		return err
	})
}

// check hashes a large file, unless its stamp vouches for it. It leaves the file at its start.
func (e *entry) check(ctx context.Context, source *os.File) (filesys.Stamp, error) {
	e.checking.Lock()
	defer e.checking.Unlock()
	stamp, err := stampOf(source)
	if err != nil || stamp == e.checked {
		return stamp, err
	}
	hash := sha256.New()
	err = copyInStrides(ctx, hash, io.NewSectionReader(source, 0, e.Size), e.Size)
	if ctx.Err() != nil {
		return stamp, context.Cause(ctx)
	}
	if err != nil || wire.Hash(hash.Sum(nil)) != e.Hash {
		return stamp, errDamaged
	}
	e.checked = stamp
	return stamp, nil
}

func copyInStrides(ctx context.Context, target io.Writer, source io.Reader, size int64) error {
	for left := size; left > 0; left -= stride {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, err := io.CopyN(target, source, min(left, stride)); errors.Is(err, io.EOF) {
			return errDamaged
		} else if err != nil {
			return err
		}
	}
	return nil
}

func stampOf(file *os.File) (filesys.Stamp, error) {
	info, err := file.Stat()
	if err != nil {
		return filesys.Stamp{}, err
	}
	stamp := filesys.StampOf(info)
	return stamp, nil
}

// create makes a copy with the content that write gives it, or else leaves nothing.
func (h *Hold) create(file *Copy, write func(*os.File) error) error {
	mode := fs.FileMode(0o666)
	if file.Executable {
		mode = 0o777
	}
	target, err := os.OpenFile(h.pathOf(file), os.O_WRONLY|os.O_CREATE|os.O_EXCL|nonBlocking, mode)
	if err != nil {
		return err
	}
	if err = write(target); err == nil {
		file.Stamp, err = stampOf(target)
	}
	if err = errors.Join(err, target.Close()); err != nil {
		_ = os.Remove(target.Name())
		return err
	}
	if file.Executable {
		awaitForks()
	}
	return nil
}

// awaitForks waits for the processes that are being started. Each may have inherited a file that was open for writing, and
// until it lets go, running that file fails with "text file busy".
func awaitForks() {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
}
