package table

import (
	"bytes"
	"slices"

	"github.com/tidwall/btree"

	"github.com/muster/muster/messages/wire"
)

// change is a key's latest value in an overlay. A nil value hides the key in the layers below.
type change struct{ key, value []byte }

func changeOf(w *wire.Write) change {
	switch {
	case w.Delete:
		return change{key: w.Key}
	case w.Value == nil:
		return change{w.Key, []byte{}}
	}
	return change{w.Key, w.Value}
}

// size is roughly the memory that the change takes.
func (c change) size() int64 { return int64(len(c.key)+len(c.value)) + 80 }

type overlay = btree.BTreeG[change]

// newOverlay has no locks: one goroutine writes it, and readers get copies.
func newOverlay() *overlay {
	less := func(a, b change) bool { return bytes.Compare(a.key, b.key) < 0 }
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 16})
}

// shortList holds a few changes in the order of their keys, and never changes. Small commits collect in one, because
// copying it costs a tenth of copying the tree's path to each key.
type shortList []*change

// search gives the position of the first change at or after key.
func (l shortList) search(key []byte) (at int, found bool) {
	return slices.BinarySearchFunc(l, key, func(c *change, key []byte) int { return bytes.Compare(c.key, key) })
}

// with gives a copy of the list that also holds the writes.
func (l shortList) with(writes []*wire.Write) shortList {
	longer := append(make(shortList, 0, len(l)+len(writes)), l...)
	changes := make([]change, len(writes))
	for i, w := range writes {
		changes[i] = changeOf(w)
		if at, found := longer.search(w.Key); found {
			longer[at] = &changes[i]
		} else {
			longer = slices.Insert(longer, at, &changes[i])
		}
	}
	return longer
}

// get gives the change at a position, or one with a nil key past the end.
func (l shortList) get(at int) change {
	if at < len(l) {
		return *l[at]
	}
	return change{}
}
