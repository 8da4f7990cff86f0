// Package ranking keeps elements in order while they are added, moved and removed.
package ranking

import "container/heap"

// Element knows its order, and remembers its place in a [Heap].
type Element[T any] interface {
	Before(T) bool
	Place() *int
}

// Heap has its first element on top. The zero value is empty.
type Heap[T Element[T]] []T

// Top needs a heap that is not empty.
func (h Heap[T]) Top() T { return h[0] }

// Add takes an element that is in no heap.
func (h *Heap[T]) Add(e T) { heap.Push(h, e) }

// Remove takes an element that is in this heap.
func (h *Heap[T]) Remove(e T) { heap.Remove(h, *e.Place()) }

// Reorder moves an element whose order has changed.
func (h *Heap[T]) Reorder(e T) { heap.Fix(h, *e.Place()) }

func (h Heap[T]) Len() int           { return len(h) }
func (h Heap[T]) Less(i, j int) bool { return h[i].Before(h[j]) }

func (h Heap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	*h[i].Place(), *h[j].Place() = i, j
}

// Push is for container/heap.
func (h *Heap[T]) Push(e any) {
	*e.(T).Place() = len(*h)
	*h = append(*h, e.(T))
}

// Pop is for container/heap.
func (h *Heap[T]) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	clear((*h)[last:])
	*h = (*h)[:last]
	return e
}
