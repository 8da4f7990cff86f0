package files

import (
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/ctxio"
	"github.com/muster/muster/cluster/internal/protocol"
)

const (
	// recordedFrom is the size from which a file's hash gets a record. A smaller file is read as quickly as the record.
	recordedFrom = 64 << 10
	// awaitedFrom is the size from which waiting out a tick of the clock costs less than reading the file again later.
	awaitedFrom = 8 << 20
	// maxRemembered bounds the hashes in memory.
	maxRemembered = 100_000
)

type digest = [sha256.Size]byte

// hashes remembers the content of regular files, by their stamps.
type hashes struct {
	mu     sync.Mutex
	byPath map[string]*knownHash
}

// knownHash has a lock of its own, so that jobs which share an input wait for one reading of it.
type knownHash struct {
	mu      sync.Mutex
	stamp   stamp
	content digest
	// trusted says that content holds for as long as the file has the stamp.
	trusted, recorded bool
}

func (h *hashes) entry(path string) *knownHash {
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

// hashFile gives the hash of a regular file, and reads the file only if its stamp does not vouch for an earlier reading.
func (p project) hashFile(ctx context.Context, path string, info fs.FileInfo) (digest, error) {
	known, now := p.hashes.entry(path), stampOf(info)
	known.mu.Lock()
	defer known.mu.Unlock()
	large := now.size >= recordedFrom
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
			return digest{}, err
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
func (p project) confirms(path string, expected stamp) bool {
	file, err := p.disk.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	return err == nil && stampOf(info) == expected
}

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func (p project) read(ctx context.Context, path string, known *knownHash) error {
	trustedFrom := known.stamp.trustedFrom()
	if known.stamp.size >= awaitedFrom {
		time.Sleep(min(trustedFrom.Sub(p.disk.Now()), known.stamp.tick()))
	}
	began := p.disk.Now()
	file, err := p.disk.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	if _, err := io.CopyBuffer(hash, ctxio.Reader(ctx, file), buffer[:]); err != nil {
		return err
	}
	hash.Sum(known.content[:0])
	// A write during the reading gives the file another stamp, so the hash is then never used again.
	known.trusted = !began.Before(trustedFrom)
	return nil
}

func (p project) readHash(path string, known *knownHash) bool {
	var record protocol.HashRecord
	if !p.load(p.recordPath(hashPrefix, p.key(path)), &record) || len(record.Content) != sha256.Size {
		return false
	}
	known.content = digest(record.Content)
	return known.stamp == stamp{record.Size, record.Inode, record.ModifiedUnixNano, record.ChangedUnixNano}
}

func (p project) writeHash(path string, known *knownHash) error {
	key, s := p.key(path), known.stamp
	return p.replace(p.recordPath(hashPrefix, key), &protocol.HashRecord{
		Path: key, Size: s.size, Inode: s.inode, ModifiedUnixNano: s.modified, ChangedUnixNano: s.changed, Content: known.content[:],
	})
}
