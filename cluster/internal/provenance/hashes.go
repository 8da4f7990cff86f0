package provenance

import (
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/ctxio"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/protocol"
)

const (
	// RecordedFrom is the size from which a file's hash gets a record. A smaller file is read as quickly as the record.
	RecordedFrom = 64 << 10
	// awaitedFrom is the size from which waiting out a tick of the clock costs less than reading the file again later.
	awaitedFrom = 8 << 20
	// maxRemembered bounds the hashes in memory.
	maxRemembered = 100_000
)

// Hashes remembers the content of regular files, by their stamps.
type Hashes struct {
	mu     sync.Mutex
	byPath map[string]*knownHash
}

// knownHash has a lock of its own, so that jobs which share an input wait for one reading of it.
type knownHash struct {
	mu      sync.Mutex
	stamp   filesys.Stamp
	content Digest
	// trusted says that content holds for as long as the file has the stamp.
	trusted, recorded bool
}

func (h *Hashes) entry(path string) *knownHash {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.byPath[path]
	if known == nil {
		if h.byPath == nil || len(h.byPath) >= maxRemembered {
			h.byPath = map[string]*knownHash{}
		}
		known = &knownHash{}
		h.byPath[path] = known
	}
	return known
}

// HashFile gives the hash of a regular file, and reads the file only if its stamp does not vouch for an earlier reading.
func (p Project) HashFile(ctx context.Context, path string, info fs.FileInfo) (Digest, error) {
	known, now := p.hashes.entry(path), filesys.StampOf(info)
	known.mu.Lock()
	defer known.mu.Unlock()
	large := now.Size >= RecordedFrom
	if !known.trusted || known.stamp != now {
		known.stamp = now
		known.recorded = large && p.readHash(path, known)
		known.trusted = known.recorded
	}
	if known.trusted && !p.confirms(path, now) {
		known.trusted = false
		known.recorded = false
	}
	if !known.trusted {
		if err := p.read(ctx, path, known); err != nil {
			return Digest{}, err
		}
	}
	if large && known.trusted && !known.recorded {
		// This fails until the first job has made the folder of records, and is tried again after that job.
		known.recorded = p.writeHash(path, known) == nil
	}
	return known.content, nil
}

// confirms reports whether the file still has the stamp once it is open. NFS answers a stat from a cache that can be a minute
// old, and asks its server at an open. Without this, an edit on another machine could go unseen and a job be wrongly reused.
func (p Project) confirms(path string, expected filesys.Stamp) bool {
	file, err := p.Disk.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	return err == nil && filesys.StampOf(info) == expected
}

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// HashAll reads a source to its end, and gives the hash and the size of what it has read.
func HashAll(ctx context.Context, source io.Reader) (Digest, int64, error) {
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, ctxio.Reader(ctx, source), buffer[:])
	return Digest(hash.Sum(nil)), size, err
}

func (p Project) read(ctx context.Context, path string, known *knownHash) error {
	settled := known.stamp.Settled()
	if known.stamp.Size >= awaitedFrom {
		time.Sleep(min(settled.Sub(p.Disk.Now()), known.stamp.Tick()))
	}
	began := p.Disk.Now()
	file, err := p.Disk.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	known.content, _, err = HashAll(ctx, file)
	if err != nil {
		return err
	}
	// A write during the reading gives the file another stamp, so the hash is then never used again.
	known.trusted = !began.Before(settled)
	return nil
}

func (p Project) readHash(path string, known *knownHash) bool {
	var record protocol.HashRecord
	if !p.load(p.recordPath(hashPrefix, p.Key(path)), &record) || len(record.Content) != sha256.Size {
		return false
	}
	known.content = Digest(record.Content)
	recorded := filesys.Stamp{Size: record.Size, Inode: record.Inode, Modified: record.ModifiedUnixNano, Changed: record.ChangedUnixNano}
	return known.stamp == recorded
}

func (p Project) writeHash(path string, known *knownHash) error {
	key, s := p.Key(path), known.stamp
	return p.replace(p.recordPath(hashPrefix, key), &protocol.HashRecord{
		Path: key, Size: s.Size, Inode: s.Inode, ModifiedUnixNano: s.Modified, ChangedUnixNano: s.Changed, Content: known.content[:],
	})
}
