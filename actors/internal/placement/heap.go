package placement

import "container/heap"

// ranked is an element that knows its order, and remembers its place in a ranking.
type ranked[T any] interface {
	before(T) bool
	place() *int
}

// ranking is a heap whose elements can be moved and removed.
type ranking[T ranked[T]] []T

func (r ranking[T]) top() T       { return r[0] }
func (r *ranking[T]) add(e T)     { heap.Push(r, e) }
func (r *ranking[T]) remove(e T)  { heap.Remove(r, *e.place()) }
func (r *ranking[T]) reorder(e T) { heap.Fix(r, *e.place()) }

func (r ranking[T]) Len() int           { return len(r) }
func (r ranking[T]) Less(i, j int) bool { return r[i].before(r[j]) }

func (r ranking[T]) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	*r[i].place(), *r[j].place() = i, j
}

func (r *ranking[T]) Push(e any) {
	*e.(T).place() = len(*r)
	*r = append(*r, e.(T))
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	e := (*r)[last]
	clear((*r)[last:])
	*r = (*r)[:last]
	return e
}
