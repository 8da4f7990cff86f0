package limits

// member is an element that knows its order, and remembers its place in a heap.
type member[T any] interface {
	before(T) bool
	place() *int
}

// heapOf is for container/heap.
type heapOf[T member[T]] []T

func (h heapOf[T]) Len() int           { return len(h) }
func (h heapOf[T]) Less(i, j int) bool { return h[i].before(h[j]) }

func (h heapOf[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	*h[i].place(), *h[j].place() = i, j
}

func (h *heapOf[T]) Push(e any) {
	*e.(T).place() = len(*h)
	*h = append(*h, e.(T))
}

func (h *heapOf[T]) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	clear((*h)[last:])
	*h = (*h)[:last]
	return e
}
