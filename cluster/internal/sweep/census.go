package sweep

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/messages/wire"
)

const (
	// MaxServers is the most servers that a census tells apart.
	MaxServers = 64
	// LeastCharge is what a smaller file counts for, so that the bound on bytes also bounds the number of files.
	LeastCharge = 4096
)

// File is a stored file.
type File struct {
	Hash wire.Hash
	Size int64
}

// Census is what the servers hold and what the workflows need, at about one time. Servers are numbered from zero.
// The zero value is ready.
type Census struct {
	files map[wire.Hash]entry
}

type entry struct {
	size   int64
	stored int64
	// holders has a bit for each server.
	holders      uint64
	needed, held bool
}

func (c *Census) put(hash wire.Hash, e entry) {
	if c.files == nil {
		c.files = map[wire.Hash]entry{}
	}
	c.files[hash] = e
}

// Need notes that a kept workflow names the file.
func (c *Census) Need(hash wire.Hash) {
	e := c.files[hash]
	e.needed = true
	c.put(hash, e)
}

// Hold notes that the file is about to be needed, whatever its lease says.
func (c *Census) Hold(hash wire.Hash) {
	e := c.files[hash]
	e.held = true
	c.put(hash, e)
}

// Add notes a server's copy of a file.
func (c *Census) Add(server int, file File, storedUnixSeconds int64) {
	e := c.files[file.Hash]
	e.size = max(e.size, file.Size)
	e.stored = max(e.stored, storedUnixSeconds)
	e.holders |= 1 << server
	c.put(file.Hash, e)
}

// Drop notes that a file has been removed.
func (c *Census) Drop(hash wire.Hash) { delete(c.files, hash) }

// Has reports whether any server holds the file.
func (c *Census) Has(hash wire.Hash) bool { return c.files[hash].holders != 0 }

// Unfound counts the needed files that no server holds.
func (c *Census) Unfound() (count int) {
	for _, e := range c.files {
		if e.needed && e.holders == 0 {
			count++
		}
	}
	return count
}

// Lacking gives the files that a server should have and could get from another: those that are needed, or about to be.
func (c *Census) Lacking(server int, leases *Leases, since time.Duration) (files []File) {
	for hash, e := range c.files {
		if e.holders == 0 || e.holders&(1<<server) != 0 {
			continue
		}
		if e.needed || e.held || leases.UsedSince(hash, since) {
			files = append(files, File{hash, e.size})
		}
	}
	return files
}

// Spare is the files that are neither needed nor about to be.
type Spare struct {
	files []spareFile
	bytes int64
}

type spareFile struct {
	File
	// used is negative for a file that this leader has not been asked about, which was last used before any that it has.
	used   time.Duration
	stored int64
}

// Spare leaves out the files that were asked about since the given time.
func (c *Census) Spare(leases *Leases, since time.Duration) (spare Spare) {
	for hash, e := range c.files {
		if e.needed || e.held || leases.UsedSince(hash, since) {
			continue
		}
		used, known := leases.used[hash]
		if !known {
			used = -1
		}
		spare.files = append(spare.files, spareFile{File{hash, e.size}, used, e.stored})
		spare.bytes += max(e.size, LeastCharge)
	}
	return spare
}

// Excess chooses the files to remove, oldest use first, so that the rest are within the bound. If a store is short of some
// bytes, it frees that many and at least a quarter, so that a store that stays full is not swept for each file.
func (s Spare) Excess(bound, shortOf int64) (hashes []wire.Hash) {
	if shortOf > 0 {
		bound = min(bound, s.bytes-max(shortOf, s.bytes/4))
	}
	if s.bytes <= bound {
		return nil
	}
	slices.SortFunc(s.files, func(a, b spareFile) int {
		return cmp.Or(cmp.Compare(a.used, b.used), cmp.Compare(a.stored, b.stored), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
	left := s.bytes
	for _, file := range s.files {
		if left <= bound {
			break
		}
		hashes = append(hashes, file.Hash)
		left -= max(file.Size, LeastCharge)
	}
	return hashes
}
