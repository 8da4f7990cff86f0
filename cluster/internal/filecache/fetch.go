package filecache

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/transfer"
)

// Pull is [transfer.Pull] on behalf of one job.
type Pull func(ctx context.Context, files []transfer.File, create func(transfer.File) (transfer.Target, error)) error

// wanted is an entry, and one of the names that a job has for it.
type wanted struct {
	*entry
	name string
}

// fetch returns once the cache has the content of all the copies. A job downloads only in its own name, since the cluster
// lets it read nothing once it has ended. So if it stops midway, another that waits for the file goes on from there.
func (h *Hold) fetch(ctx context.Context, pull Pull, copies []*Copy) error {
	c := h.cache
	for lacking := h.lacking(copies); len(lacking) > 0; {
		c.mu.Lock()
		whole, fetched := lacking[0].whole, lacking[0].fetched
		c.mu.Unlock()
		var err error
		switch {
		case whole:
			lacking = lacking[1:]
		case fetched != nil:
			err = await(ctx, fetched)
		default:
			err = c.download(ctx, pull, lacking)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lacking lists first what nobody is fetching, so that the job need not wait to begin. Small files come before large ones,
// so that a job which shares only those is not held up.
func (h *Hold) lacking(copies []*Copy) []wanted {
	var unclaimed, claimed []wanted
	var awaited []*entry
	seen := map[*entry]bool{}
	h.cache.mu.Lock()
	for _, file := range copies {
		e := h.entries[file.Key]
		if e == nil || e.whole || seen[e] {
			continue
		}
		seen[e] = true
		awaited = append(awaited, e)
		if e.fetched == nil {
			unclaimed = append(unclaimed, wanted{e, file.Name})
		} else {
			claimed = append(claimed, wanted{e, file.Name})
		}
	}
	h.cache.mu.Unlock()
	h.awaited.Store(&awaited)
	slices.SortStableFunc(unclaimed, func(a, b wanted) int { return cmp.Compare(a.Size, b.Size) })
	return append(unclaimed, claimed...)
}

// download fetches those of the entries that nobody else is fetching.
func (c *Cache) download(ctx context.Context, pull Pull, lacking []wanted) error {
	if err := acquire(ctx, c.fetches); err != nil {
		return err
	}
	defer func() { <-c.fetches }()
	claims := map[Key]*entry{}
	var list []transfer.File
	c.mu.Lock()
	for _, w := range lacking {
		if !w.whole && w.fetched == nil {
			w.fetched = make(chan struct{})
			claims[w.Key] = w.entry
			list = append(list, transfer.File{Hash: w.Hash, Size: w.Size, Name: w.name})
		}
	}
	c.mu.Unlock()
	if len(list) == 0 {
		return nil
	}
	defer func() {
		for _, e := range claims {
			c.endClaim(e, false)
		}
	}()
	for i, file := range list {
		list[i].Have = c.partOf(claims[Key{file.Hash, file.Size}])
	}
	return pull(ctx, list, func(file transfer.File) (transfer.Target, error) {
		key := Key{file.Hash, file.Size}
		return c.newArrival(claims[key], file.Have, func() { delete(claims, key) })
	})
}

// partOf gives how much of a claimed entry an earlier fetch has left.
func (c *Cache) partOf(e *entry) int64 {
	if e.arrived.Load() == 0 {
		return 0
	}
	info, err := os.Stat(c.pathOf(e.Key))
	if err != nil || info.Size() >= e.Size {
		return 0
	}
	return info.Size()
}

func (c *Cache) endClaim(e *entry, whole bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.whole = whole
	close(e.fetched)
	e.fetched = nil
}

// arrival is the [transfer.Target] of one entry.
type arrival struct {
	cache *Cache
	entry *entry
	file  *os.File
	kept  func()
}

func (c *Cache) newArrival(e *entry, have int64, kept func()) (transfer.Target, error) {
	flags := os.O_RDWR | os.O_CREATE | os.O_APPEND | nonBlocking
	if have == 0 {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(c.pathOf(e.Key), flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) && c.restoreHome() == nil {
		file, err = os.OpenFile(c.pathOf(e.Key), flags, 0o600)
	}
	if err != nil {
		return nil, err
	}
	e.arrived.Store(have)
	return &arrival{c, e, file, kept}, nil
}

func (a *arrival) ReadAt(data []byte, offset int64) (int, error) { return a.file.ReadAt(data, offset) }

func (a *arrival) Write(data []byte) (int, error) {
	n, err := a.file.Write(data)
	a.entry.arrived.Add(int64(n))
	return n, err
}

func (a *arrival) Keep() error {
	e := a.entry
	if e.Size > largestRehashed {
		if info, err := a.file.Stat(); err == nil {
			e.checking.Lock()
			e.checked = filesys.StampOf(info)
			e.checking.Unlock()
		}
	}
	if err := a.file.Close(); err != nil {
		return err
	}
	a.kept()
	a.cache.endClaim(e, true)
	return nil
}

// Discard leaves a part for the next fetch to go on from. A file that has all its bytes has failed its check.
func (a *arrival) Discard() {
	_ = a.file.Close()
	if arrived := a.entry.arrived.Load(); arrived == 0 || arrived >= a.entry.Size {
		_ = os.Remove(a.file.Name())
		a.entry.arrived.Store(0)
	}
}
