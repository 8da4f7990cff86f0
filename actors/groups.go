package actors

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
