package staging

import (
	"container/list"
	"sync"
)

// cacheKey names something that follows from the records of a workflow. Its subject is a value of one of the key types
// of this package, and holds all that the thing depends on, so that nothing is ever out of date.
type cacheKey struct {
	workflow int64
	subject  any
}

// cache keeps what was used last, up to a weight in bytes. The zero value is ready to use, from any goroutine.
type cache struct {
	mu      sync.Mutex
	entries map[int64]map[any]*list.Element
	// recent holds each *cacheEntry, the last used first.
	recent list.List
	weight int
}

type cacheEntry struct {
	cacheKey
	weight int

	once  sync.Once
	value any
	err   error
}

// cached gives what load gave for this key before, or calls it. Callers that ask at the same time share one call. Older
// entries are then dropped until the cache weighs at most bound.
func cached[T any](c *cache, bound int, key cacheKey, load func() (value T, weight int, err error)) (T, error) {
	element := c.enter(key)
	entry := element.Value.(*cacheEntry)
	entry.once.Do(func() {
		var weight int
		entry.value, weight, entry.err = load()
		c.settle(element, weight, bound)
	})
	value, _ := entry.value.(T)
	return value, entry.err
}

func (c *cache) enter(key cacheKey) *list.Element {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.entries[key.workflow][key.subject]; element != nil {
		c.recent.MoveToFront(element)
		return element
	}
	if c.entries == nil {
		c.entries = map[int64]map[any]*list.Element{}
	}
	if c.entries[key.workflow] == nil {
		c.entries[key.workflow] = map[any]*list.Element{}
	}
	element := c.recent.PushFront(&cacheEntry{cacheKey: key})
	c.entries[key.workflow][key.subject] = element
	return element
}

// settle weighs an entry that has been loaded, or drops it if that failed.
func (c *cache) settle(element *list.Element, weight, bound int) {
	const overhead = 256
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := element.Value.(*cacheEntry)
	if c.entries[entry.workflow][entry.subject] != element {
		return
	}
	if entry.err != nil {
		c.remove(element)
		return
	}
	entry.weight = weight + overhead
	c.weight += entry.weight
	c.recent.MoveToFront(element)
	for c.weight > bound && c.recent.Back() != element {
		c.remove(c.recent.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	entry := c.recent.Remove(element).(*cacheEntry)
	c.weight -= entry.weight
	delete(c.entries[entry.workflow], entry.subject)
	if len(c.entries[entry.workflow]) == 0 {
		delete(c.entries, entry.workflow)
	}
}

// release drops all that is kept of a workflow.
func (c *cache) release(workflow int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, element := range c.entries[workflow] {
		c.remove(element)
	}
}
