// Package filecache keeps a worker's copies of stored files, and the scratch space of its staged jobs.
//
// A job is given copies, never the cached files themselves, so it holds those only while its folder is being filled.
// Nothing is synced. Instead a file is checked against its hash before it is used, unless it is large and has not been
// touched since this process last checked it. A file that is shorter than its name says is a fetch to be resumed.
package filecache

import (
	"cmp"
	"container/list"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	defaultSize    = 10 << 30
	defaultFetches = 4
	// maxEntries bounds the cache's memory, beyond the files that jobs are waiting for.
	maxEntries = 250_000
	// block is the least room that a file is taken to need.
	block = 4096
)

// Config may be left empty.
type Config struct {
	// Dir defaults to a folder among the user's caches, or else among the temporary files.
	Dir string
	// Size is the most bytes in the cache. Without it the cache keeps a moderate amount, and grows to twice
	// the inputs of a job that needs more.
	Size int64
	// MaxFetches is the most jobs that download at once.
	MaxFetches int
	// Private keeps no file beyond the cache's life.
	Private bool
}

// Key names the content of a file.
type Key struct {
	Hash wire.Hash
	Size int64
}

func (k Key) cost() int64 { return (k.Size + block - 1) / block * block }

func (k Key) fileName() string { return k.Hash.String() + "-" + strconv.FormatInt(k.Size, 10) }

func parseFileName(name string) (key Key, ok bool) {
	hash, size, _ := strings.Cut(name, "-")
	raw, _ := hex.DecodeString(hash)
	copy(key.Hash[:], raw)
	key.Size, _ = strconv.ParseInt(size, 10, 64)
	return key, key.Size > 0 && key.fileName() == name
}

// entry is a file that the cache has, has part of, or has made room for. The cache's lock guards it.
type entry struct {
	Key
	// pins counts the holds on it. Without any, it has a place in the list of idle entries.
	pins      int
	place     *list.Element
	idleSince time.Time
	whole     bool
	// arrived is how many of its bytes are on the disk. It may be read without the lock.
	arrived atomic.Int64
	// fetched is set while a job has claimed the entry's download, and closes when that has ended either way.
	fetched chan struct{}
	// version grows when the file is found damaged.
	version int

	// checking guards checked, the stamp that a large file had when it last matched its hash.
	checking sync.Mutex
	checked  filesys.Stamp
}

// Cache is safe for concurrent use.
type Cache struct {
	home *home
	// elastic says that the inputs of jobs may exceed size, which then grows, since the next job probably has the same.
	elastic bool
	spaceOf func(path string) (disk.Space, bool)
	// fetches and turn are semaphores, whose waiters are served in order.
	fetches, turn chan struct{}
	lastScratch   atomic.Uint64
	told          [][]byte

	mu      sync.Mutex
	entries map[Key]*entry
	// idle has the entry that was used longest ago at its front.
	idle   list.List
	spares map[Key][]spare
	size   int64
	// used is the cost of the entries and the spares, and pinned that of the entries with pins.
	used, pinned int64
	// promised is the room on the disk that holds are about to fill, and lent the room that their copies take.
	promised, lent int64
	// released closes, and is replaced, when a hold gives up room.
	released chan struct{}
}

// Open takes a folder of the cache directory that no running worker has, with the files that were left in it.
func Open(config Config) (*Cache, error) {
	h, err := findHome(config)
	if err != nil {
		return nil, fmt.Errorf("the worker's cache cannot be kept (%w); give it another folder with --cache-dir", err)
	}
	h.clear()
	c := &Cache{
		home: h, size: config.Size, elastic: config.Size == 0, spaceOf: disk.UnreservedSpaceOf,
		fetches: make(chan struct{}, cmp.Or(config.MaxFetches, defaultFetches)), turn: make(chan struct{}, 1),
		entries: map[Key]*entry{}, spares: map[Key][]spare{}, released: make(chan struct{}),
	}
	// The commands of a worker that crashed may still be stopping, so their folders' names are not used again.
	c.lastScratch.Store(uint64(rand.Uint32()))
	c.load()
	if c.elastic {
		c.size = defaultSize
		if space, known := c.spaceOf(h.path); known {
			c.size = min(c.size, (space.Free+c.used)/4)
		}
	}
	c.trim()
	return c, nil
}

func (c *Cache) load() {
	var found []fs.FileInfo
	entries, _ := os.ReadDir(c.home.files())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range found {
		if key, ok := parseFileName(info.Name()); ok {
			e := c.add(key)
			e.idleSince = info.ModTime()
			e.whole = info.Size() >= key.Size
			e.arrived.Store(min(info.Size(), key.Size))
		}
	}
}

// add makes an idle entry with no content.
func (c *Cache) add(key Key) *entry {
	e := &entry{Key: key, idleSince: time.Now()}
	e.place = c.idle.PushBack(e)
	c.entries[key] = e
	c.used += key.cost()
	return e
}

// drop removes an idle entry.
func (c *Cache) drop(e *entry) {
	if e.arrived.Load() > 0 {
		_ = os.Remove(c.pathOf(e.Key))
	}
	c.idle.Remove(e.place)
	delete(c.entries, e.Key)
	c.used -= e.cost()
}

func (c *Cache) pathOf(key Key) string { return filepath.Join(c.home.files(), key.fileName()) }

// ScratchPath gives a path that is not in use, on the cache's file system. What lies there, or at a path that starts with
// it, is removed at the latest when the cache is closed or next opened.
func (c *Cache) ScratchPath() string {
	return filepath.Join(c.home.scratch(), strconv.FormatUint(c.lastScratch.Add(1), 36))
}

// MakeScratch makes a folder at a path from [Cache.ScratchPath].
func (c *Cache) MakeScratch(path string) error {
	err := os.Mkdir(path, 0o700)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := c.restoreHome(); err != nil {
		return err
	}
	return os.Mkdir(path, 0o700)
}

func (c *Cache) restoreHome() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.home.restore()
}

// LargeFiles gives the hashes that a hello names. Rather than wait while files are being evicted, it gives what it gave last.
// It must not be called concurrently with itself.
func (c *Cache) LargeFiles() [][]byte {
	if !c.mu.TryLock() {
		return c.told
	}
	defer c.mu.Unlock()
	c.told = nil
	for at := c.idle.Back(); at != nil && len(c.told) < messages.MaxCachedFilesTold; at = at.Prev() {
		if e := at.Value.(*entry); e.whole && e.Size >= messages.LargeFile {
			c.told = append(c.told, e.Hash[:])
		}
	}
	return c.told
}

// Close may be called once nothing uses the cache.
func (c *Cache) Close() {
	c.home.clear()
	c.home.unlock()
}
