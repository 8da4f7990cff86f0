// Package idmap is a map from attempt ids, which mostly come and go in runs of neighbours. A plain map scatters
// neighbours, and then misses the processor's cache for nearly every job.
package idmap

import (
	"maps"
	"slices"
)

// pageSize is small, because the ids on one worker of a large pool are far apart and each then takes a page.
const pageSize = 16

// Map keeps neighbouring ids on one page. The zero value is empty. Even Get changes it, so goroutines cannot share one.
type Map[T any] struct {
	pages map[uint64]*page[T]
	// recent is the page that was last looked for, or nil if there is no such page.
	recent *page[T]
	count  int
}

type page[T any] struct {
	number uint64
	count  int
	values [pageSize]*T
}

func (m *Map[T]) pageOf(id uint64) *page[T] {
	if m.recent == nil || m.recent.number != id/pageSize {
		m.recent = m.pages[id/pageSize]
	}
	return m.recent
}

// Len is how many ids have a value.
func (m *Map[T]) Len() int { return m.count }

// Get gives nil for an id that has no value.
func (m *Map[T]) Get(id uint64) *T {
	if p := m.pageOf(id); p != nil {
		return p.values[id%pageSize]
	}
	return nil
}

// Put gives an id a value, which must not be nil.
func (m *Map[T]) Put(id uint64, value *T) {
	p := m.pageOf(id)
	if p == nil {
		if m.pages == nil {
			m.pages = map[uint64]*page[T]{}
		}
		p = &page[T]{number: id / pageSize}
		m.pages[p.number] = p
		m.recent = p
	}
	if p.values[id%pageSize] == nil {
		p.count++
		m.count++
	}
	p.values[id%pageSize] = value
}

// Delete removes an id's value, if it has one.
func (m *Map[T]) Delete(id uint64) {
	p := m.pageOf(id)
	if p == nil || p.values[id%pageSize] == nil {
		return
	}
	p.values[id%pageSize] = nil
	p.count--
	m.count--
	if p.count == 0 {
		delete(m.pages, p.number)
		m.recent = nil
	}
}

// Values gives a new slice of the values, in the order of their ids.
func (m *Map[T]) Values() []*T {
	values := make([]*T, 0, m.count)
	for _, number := range slices.Sorted(maps.Keys(m.pages)) {
		for _, value := range &m.pages[number].values {
			if value != nil {
				values = append(values, value)
			}
		}
	}
	return values
}
