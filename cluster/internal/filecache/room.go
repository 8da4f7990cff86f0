package filecache

import (
	"context"
	"fmt"
	"os"
	"time"

	units "github.com/docker/go-units"
)

// maxReserve bounds the free space that is left to others, such as a server's state. On a small disk that is a tenth.
const maxReserve = 1 << 30

// staleAfter is how long a file must have been idle to be worth less than a spare copy of one that is in use.
const staleAfter = 10 * time.Minute

func formatSize(bytes int64) string { return units.BytesSize(float64(bytes)) }

// admit waits until both the cache and the disk have room for all of a hold's files, and pins them. A hold takes all its
// room at once, so no two can wait for each other.
func (h *Hold) admit(ctx context.Context, patient bool) error {
	c := h.cache
	if !c.elastic && h.cost > c.size {
		return fmt.Errorf("its inputs take %s, and the worker's cache holds at most %s; raise that worker's --cache-size",
			formatSize(h.cost), formatSize(c.size))
	}
	for {
		released, err := h.admitInTurn(ctx, patient)
		if released == nil {
			return err
		}
		if err := await(ctx, released); err != nil {
			return err
		}
	}
}

// admitInTurn keeps its turn while it waits for room in the cache, so that small jobs cannot starve a large one. It does not
// wait for room on the disk, which may take as long as other jobs run, but gives a channel for that.
func (h *Hold) admitInTurn(ctx context.Context, patient bool) (released <-chan struct{}, err error) {
	c := h.cache
	if err := acquire(ctx, c.turn); err != nil {
		return nil, err
	}
	defer func() { <-c.turn }()
	c.mu.Lock()
	defer c.mu.Unlock()
	for !h.fitsCache() {
		released := c.released
		c.mu.Unlock()
		err := await(ctx, released)
		c.mu.Lock()
		if err != nil {
			return nil, err
		}
	}
	need := h.copyCost + h.pin()
	short := c.freeDisk(need)
	if short <= 0 {
		if c.elastic {
			c.size = max(c.size, 2*h.cost)
		}
		c.trim()
		h.promised, h.lent = need, h.copyCost
		c.promised += h.promised
		c.lent += h.lent
		return nil, nil
	}
	comingBack := c.promised + c.used - h.cost
	if patient {
		comingBack += c.lent
	}
	busy := c.promised > 0 || patient && c.lent > 0
	h.unpin()
	if busy && short <= comingBack {
		return c.released, nil
	}
	return nil, fmt.Errorf("its inputs need %s in %s, and the worker's disk is %s short of that; free some, or give the worker another --cache-dir",
		formatSize(need), c.home.path, formatSize(short))
}

func acquire(ctx context.Context, semaphore chan<- struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (h *Hold) fitsCache() bool {
	c := h.cache
	if c.elastic {
		return true
	}
	pinned := c.pinned
	for key := range h.entries {
		if e := c.entries[key]; e == nil || e.pins == 0 {
			pinned += key.cost()
		}
	}
	return pinned <= c.size
}

// pin gives how many bytes must be fetched that no other hold has made room for.
func (h *Hold) pin() (toFetch int64) {
	c := h.cache
	for key := range h.entries {
		e := c.entries[key]
		if e == nil {
			e = c.add(key)
		}
		if e.pins == 0 {
			c.idle.Remove(e.place)
			c.pinned += key.cost()
			if !e.whole {
				toFetch += key.cost() - e.arrived.Load()
			}
		}
		e.pins++
		h.entries[key] = e
	}
	return toFetch
}

func (h *Hold) unpin() {
	c := h.cache
	for _, e := range h.entries {
		e.pins--
		if e.pins > 0 {
			continue
		}
		c.pinned -= e.cost()
		e.place = c.idle.PushBack(e)
		e.idleSince = time.Now()
		if e.arrived.Load() == 0 {
			c.drop(e)
		}
	}
}

func (c *Cache) announceRoom() {
	close(c.released)
	c.released = make(chan struct{})
}

// trim brings the cache within its bounds, as far as the holds allow.
func (c *Cache) trim() {
	for c.used > c.size || len(c.entries) > maxEntries {
		if !c.evict() {
			return
		}
	}
}

// evict removes what is worth least, and reports false if nothing can go. To fetch a file again costs more than to copy it
// again, so spare copies go before all files but stale ones.
func (c *Cache) evict() bool {
	return c.evictSpare(staleAfter) || c.evictFile(staleAfter) || c.evictSpare(0) || c.evictFile(0)
}

func (c *Cache) evictSpare(idleFor time.Duration) bool {
	for key, spares := range c.spares {
		if time.Since(spares[0].idleSince) >= idleFor {
			s, _ := c.popSpare(key)
			_ = os.Remove(s.path)
			return true
		}
	}
	return false
}

func (c *Cache) evictFile(idleFor time.Duration) bool {
	oldest := c.idle.Front()
	if oldest == nil || idleFor > 0 && time.Since(oldest.Value.(*entry).idleSince) < idleFor {
		return false
	}
	c.drop(oldest.Value.(*entry))
	return true
}

// freeDisk evicts files until the disk has room for need, and gives by how much it still falls short. It evicts nothing
// if that would not be enough.
func (c *Cache) freeDisk(need int64) (short int64) {
	short = c.shortOf(need)
	for short > 0 && short <= c.used-c.pinned {
		for target := c.used - short; c.used > target; {
			c.evict()
		}
		short = c.shortOf(need)
	}
	return short
}

func (c *Cache) shortOf(need int64) int64 {
	space, known := c.spaceOf(c.home.path)
	if !known {
		return 0
	}
	return need + c.promised + min(space.Total/10, maxReserve) - space.Free
}
