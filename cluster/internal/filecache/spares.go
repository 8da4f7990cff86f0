package filecache

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/cluster/internal/filesys"
)

// This file takes files out of the folders of jobs that have ended: their outputs, and the copies of large inputs that they
// left untouched. Those are handed on to the next jobs, which saves copying them again.

// smallestSpare is the size from which a copy costs more than the wait for its stamp to settle.
const smallestSpare = 32 << 20

// spare is an untouched copy of a file.
type spare struct {
	path       string
	executable bool
	stamp      filesys.Stamp
	idleSince  time.Time
}

// settle waits until a job could not change a large copy without changing its stamp.
func (h *Hold) settle(ctx context.Context) error {
	var settled time.Time
	for _, file := range h.copies {
		if file.Size >= smallestSpare && file.Stamp.Settled().After(settled) {
			settled = file.Stamp.Settled()
		}
	}
	if !settled.After(time.Now()) {
		return nil
	}
	// The clock of a network file system may be far ahead.
	const longest = 2 * time.Second
	select {
	case <-time.After(min(time.Until(settled), longest)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stampAt gives the stamp of a regular file that has no other name.
func stampAt(lstat func(string) (os.FileInfo, error), path string) (filesys.Stamp, bool) {
	info, err := lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return filesys.Stamp{}, false
	}
	stamp, linked := filesys.StampOf(info), filesys.HardLinks(info) > 1
	return stamp, !linked
}

// TakeBack keeps the large copies that the job has left untouched, as far as the cache has room to spare. Nothing of the job
// may still be running.
func (h *Hold) TakeBack() {
	h.refresh()
	if !slices.ContainsFunc(h.copies, func(file *Copy) bool { return file.Size >= smallestSpare }) {
		return
	}
	// The job may have moved a folder away, and left a link to it.
	root, err := os.OpenRoot(h.folder)
	if err != nil || !isOwnFolder(h.folder) {
		return
	}
	defer func() { _ = root.Close() }()
	for _, file := range h.copies {
		if file.Size < smallestSpare {
			continue
		}
		if stamp, ok := stampAt(root.Lstat, file.Name); ok && stamp == file.Stamp {
			h.cache.keepSpare(h.pathOf(file), file)
		}
	}
}

// refresh counts the end of a job as a use of its inputs, which would otherwise be stale after a long one.
func (h *Hold) refresh() {
	c := h.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range h.entries {
		if e := c.entries[key]; e != nil && e.pins == 0 {
			c.idle.MoveToBack(e.place)
			e.idleSince = time.Now()
		}
	}
}

func (c *Cache) keepSpare(path string, file *Copy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := spare{path: c.ScratchPath(), executable: file.Executable, idleSince: time.Now()}
	for c.used+file.cost() > c.size {
		if !c.evictSpare(staleAfter) && !c.evictFile(staleAfter) {
			return
		}
	}
	if os.Rename(path, s.path) != nil {
		return
	}
	s.stamp, _ = stampAt(os.Lstat, s.path)
	c.spares[file.Key] = append(c.spares[file.Key], s)
	c.used += file.cost()
}

func (c *Cache) popSpare(key Key) (spare, bool) {
	spares := c.spares[key]
	if len(spares) == 0 {
		return spare{}, false
	}
	c.spares[key] = spares[1:]
	if len(spares) == 1 {
		delete(c.spares, key)
	}
	c.used -= key.cost()
	return spares[0], true
}

// placeSpare reports whether a spare has become the copy.
func (h *Hold) placeSpare(file *Copy) (placed bool) {
	if file.Size < smallestSpare {
		return false
	}
	h.cache.mu.Lock()
	s, found := h.cache.popSpare(file.Key)
	h.cache.mu.Unlock()
	if !found {
		return false
	}
	stamp, ok := stampAt(os.Lstat, s.path)
	if !ok || stamp != s.stamp || s.executable != file.Executable || os.Rename(s.path, h.pathOf(file)) != nil {
		_ = os.Remove(s.path)
		return false
	}
	file.Stamp, _ = stampAt(os.Lstat, h.pathOf(file))
	return true
}

// Adopt moves a job's outputs into the cache, so that the next step finds them there. It passes over those for which there is
// no room. Nothing of the job may still be running, and no link may lie on the way to them.
func (h *Hold) Adopt(outputs []*Copy) {
	c := h.cache
	h.refresh()
	for _, file := range outputs {
		if file.Size > 0 {
			c.adopt(h.pathOf(file), file.Key)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.freeDisk(0)
}

func (c *Cache) adopt(path string, key Key) {
	// A file with another name could be changed by way of that.
	if _, alone := stampAt(os.Lstat, path); !alone {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] != nil || c.pinned+key.cost() > c.size || os.Rename(path, c.pathOf(key)) != nil {
		return
	}
	e := c.add(key)
	e.whole = true
	e.arrived.Store(key.Size)
	if key.Size > largestRehashed {
		e.checked, _ = stampAt(os.Lstat, c.pathOf(key))
	}
	c.trim()
}
