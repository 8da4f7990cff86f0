package family

import (
	"maps"
	"slices"
)

// Registry holds the parents that may have children now, each with those of its children that are live. It has one owner,
// which admits children and hears of their parents' ends, in one order. So no child is admitted too late to be cancelled.
type Registry map[Parent]map[int64]bool

// Open lets a parent have children.
func (r Registry) Open(parent Parent) {
	if r[parent] == nil {
		r[parent] = map[int64]bool{}
	}
}

// IsOpen reports whether a parent may have children.
func (r Registry) IsOpen(parent Parent) bool { return r[parent] != nil }

// Add notes a live child.
func (r Registry) Add(parent Parent, child int64) {
	r.Open(parent)
	r[parent][child] = true
}

// Remove notes that a child has ended.
func (r Registry) Remove(parent Parent, child int64) { delete(r[parent], child) }

// Close notes that a parent has ended, and gives the children that are to be cancelled.
func (r Registry) Close(parent Parent) []int64 {
	children := slices.Sorted(maps.Keys(r[parent]))
	delete(r, parent)
	return children
}
