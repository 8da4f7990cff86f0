// Package filestore keeps the content of staged files, by hash.
//
// A [Store] holds whole files that have been checked. [Disk] is the one in a server's data directory. A [Depot] stands
// in front of any Store, collects the pieces in which files arrive, and answers the requests to send and read them.
//
// A piece that overtakes waits for those before it, so a part on disk has no holes, its length is its offset after a restart,
// and it is hashed as it arrives. Stored files lie in one folder, so one sync covers any number of names. From 64 files on, one
// sync of the file system covers their content too.
package filestore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/muster/muster/messages/wire"
)

// Absent stands for the size of a file that is not stored.
const Absent = -1

var (
	// ErrMismatch marks content that does not have the hash or the size that was given for it.
	ErrMismatch = errors.New("the content does not match its hash")
	// ErrFull marks a store that has no room for a file.
	ErrFull = errors.New("the file store is full")
)

// Store holds whole files. It is safe for concurrent use, also on one hash. The package storetest checks all that is
// promised here.
type Store interface {
	// Sizes gives the size of each of the files, or [Absent]. A file is present only once it is durable.
	Sizes(ctx context.Context, hashes []wire.Hash) ([]int64, error)
	// Open reads a file from an offset, and gives its whole size. At or past the end there is nothing to read. The error
	// for a file that is absent is an [io/fs.ErrNotExist]. The content is not checked.
	Open(ctx context.Context, hash wire.Hash, offset int64) (content io.ReadCloser, size int64, err error)
	// Put stores files durably. It never stores wrong content, which is an [ErrMismatch], and it is harmless to put a file
	// again. After an error, some of the files may have been stored.
	Put(ctx context.Context, files []Incoming) error
	// List gives every file, in no order. One that is put or removed meanwhile may be left out.
	List(ctx context.Context) iter.Seq2[Info, error]
	// Remove passes over files that are absent. What it removes may be back after a power loss.
	Remove(ctx context.Context, hashes []wire.Hash) error
}

// ReadOnly is a store that refuses to be changed.
type ReadOnly struct{ Store }

var errReadOnly = errors.New("the file store is open only for reading")

// Put implements [Store].
func (ReadOnly) Put(context.Context, []Incoming) error { return errReadOnly }

// Remove implements [Store].
func (ReadOnly) Remove(context.Context, []wire.Hash) error { return errReadOnly }

// Info describes a stored file.
type Info struct {
	Hash wire.Hash
	Size int64
	// Stored is when it was put, by the store's clock.
	Stored time.Time
}

// Incoming is a file to be stored.
type Incoming struct {
	Hash    wire.Hash
	Size    int64
	Content io.ReaderAt
	// checked is set by a Depot, which hashes content as it arrives.
	checked bool
	// path is set if Content is a file in a Depot's folder, which a Disk may take instead of copying it.
	path string
}

// Check reads the content, unless it was hashed as it arrived, and gives an [ErrMismatch] if it is wrong.
func (f Incoming) Check() error {
	if f.checked {
		return nil
	}
	return check(io.NewSectionReader(f.Content, 0, f.Size), f.Hash, f.Size)
}

func check(content io.Reader, hash wire.Hash, size int64) error {
	sum := sha256.New()
	read, err := io.Copy(sum, content)
	if err != nil {
		return err
	}
	if read != size || wire.Hash(sum.Sum(nil)) != hash {
		return fmt.Errorf("file %s: %w", hash, ErrMismatch)
	}
	return nil
}
