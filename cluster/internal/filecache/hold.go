package filecache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/messages"
)

// maxPasses bounds how often a job fetches files again that were damaged in the cache.
const maxPasses = 4

// Copy is a file in a job's folder.
type Copy struct {
	Key
	// Name is the path within the folder, with slashes.
	Name       string
	Executable bool
	// Stamp is set when the copy is made.
	Stamp filesys.Stamp
}

// Hold is the room that one job's inputs take in the cache and on the disk. Only Progress may be called concurrently.
type Hold struct {
	cache  *Cache
	folder string
	copies []*Copy
	// entries has each content once. Its values hold only while they are pinned.
	entries        map[Key]*entry
	cost, copyCost int64
	// promised and lent are its shares of the cache's.
	promised, lent int64
	// awaited is the entries that were not whole when it last began to fetch. It is nil until it has its room.
	awaited atomic.Pointer[[]*entry]
}

// Hold prepares to make the copies in a folder. [Hold.Release] must follow.
func (c *Cache) Hold(folder string, copies []*Copy) *Hold {
	h := &Hold{cache: c, folder: folder, copies: copies, entries: make(map[Key]*entry, len(copies))}
	for _, file := range copies {
		h.copyCost += file.cost()
		if _, known := h.entries[file.Key]; !known && file.Size > 0 {
			h.entries[file.Key] = nil
			h.cost += file.cost()
		}
	}
	return h
}

// Fill waits for room, fetches what the cache lacks, and makes the copies, whose folders must exist. Only a patient job
// waits for other jobs to end. The member of a gang must not, since they may be waiting for it.
func (h *Hold) Fill(ctx context.Context, pull Pull, patient bool) error {
	if h.cost > 0 {
		if err := h.admit(ctx, patient); err != nil {
			return err
		}
		defer h.filled()
	}
	left := h.copies
	for range maxPasses {
		if err := h.fetch(ctx, pull, left); err != nil {
			return err
		}
		var damaged []*Copy
		for _, file := range left {
			if err := h.place(ctx, file); errors.Is(err, errDamaged) {
				damaged = append(damaged, file)
			} else if err != nil {
				return fmt.Errorf("its input %s cannot be put in its folder: %w", file.Name, err)
			}
		}
		if len(damaged) == 0 {
			return h.settle(ctx)
		}
		left = damaged
	}
	return fmt.Errorf("its input %s keeps being damaged in %s; check that disk", left[0].Name, h.cache.home.path)
}

func (h *Hold) filled() {
	c := h.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	h.unpin()
	c.promised -= h.promised
	c.announceRoom()
}

// Release says that the copies have been removed.
func (h *Hold) Release() {
	c := h.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lent -= h.lent
	h.lent = 0
	c.announceRoom()
}

// Progress says how many bytes have arrived, of those that the cache lacked. It never blocks.
func (h *Hold) Progress() *messages.Progress {
	awaited := h.awaited.Load()
	if awaited == nil {
		return &messages.Progress{Note: "waiting for room on the worker"}
	}
	progress := &messages.Progress{}
	for _, e := range *awaited {
		progress.Done += e.arrived.Load()
		progress.Total += e.Size
	}
	return progress
}
