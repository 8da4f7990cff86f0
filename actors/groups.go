package actors

import "iter"

// groups collects values by key. Unlike a map, it gives them back in an order that a seed can replay.
type groups[K comparable, V any] struct {
	keys   []K
	values map[K][]V
}

func (g *groups[K, V]) add(key K, value V) {
	if g.values == nil {
		g.values = map[K][]V{}
	}
	values := g.values[key]
	if values == nil {
		g.keys = append(g.keys, key)
	}
	g.values[key] = append(values, value)
}

// all yields the groups in the order in which their keys first came.
func (g *groups[K, V]) all(yield func(K, []V) bool) {
	for _, key := range g.keys {
		if !yield(key, g.values[key]) {
			return
		}
	}
}

// groupBy yields values by key, in the same order as groups does. Usually all the values have the
// same key, and then nothing is copied.
func groupBy[K comparable, V any](values []V, key func(*V) K) iter.Seq2[K, []V] {
	return func(yield func(K, []V) bool) {
		same := 0
		for same < len(values) && key(&values[same]) == key(&values[0]) {
			same++
		}
		if same == len(values) && same > 0 {
			yield(key(&values[0]), values)
			return
		}
		var g groups[K, V]
		for i := range values {
			g.add(key(&values[i]), values[i])
		}
		g.all(yield)
	}
}
