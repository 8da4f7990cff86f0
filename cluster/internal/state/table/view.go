package table

import (
	"bytes"
	"sync"

	"github.com/tidwall/btree"
	"go.etcd.io/bbolt"
)

// layers is the table at one index. It never changes once it is published.
type layers struct {
	// Each layer hides those after it: latest, recent, flushing and file.
	latest           shortList
	recent, flushing *overlay
	file             *bbolt.DB // nil until the first flush
	// readers is held for reading by each view of file. All layers with the same file share it.
	readers *sync.RWMutex
	// generation grows whenever changes move from the overlays to the file. A transaction that
	// began in a later generation may see newer data than these layers, so View tries again.
	generation uint64
	applied    uint64
}

// closeFile closes the file of layers that are not published. It waits for the file's views itself,
// because bbolt would wait for them while holding a lock that every view needs in order to end.
func (l *layers) closeFile() error {
	l.readers.Lock()
	defer l.readers.Unlock()
	return l.file.Close()
}

// View is the table at one index, for one goroutine.
type View struct {
	*layers
	data *bbolt.Bucket
}

// Get gives nil only for a key that is absent.
func (v *View) Get(key []byte) []byte {
	if at, ok := v.latest.search(key); ok {
		return v.latest[at].value
	}
	if c, ok := v.recent.Get(change{key: key}); ok {
		return c.value
	}
	if c, ok := v.flushing.Get(change{key: key}); ok {
		return c.value
	}
	if v.data == nil {
		return nil
	}
	return v.data.Get(key)
}

// Scan visits from <= key < to in order, while visit returns true.
func (v *View) Scan(from, to []byte, visit func(key, value []byte) bool) {
	if len(to) > 0 {
		v.scan(from, to, visit)
	}
}

// scan merges the layers. A nil to means no end.
func (v *View) scan(from, to []byte, visit func(key, value []byte) bool) {
	recent, flushing := v.recent.Iter(), v.flushing.Iter()
	var cursor *bbolt.Cursor
	// heads holds the next change of each layer, the newest layer first, with a nil key at its end.
	var heads [4]change
	latest, _ := v.latest.search(from)
	heads[0] = v.latest.get(latest)
	if recent.Seek(change{key: from}) {
		heads[1] = recent.Item()
	}
	if flushing.Seek(change{key: from}) {
		heads[2] = flushing.Item()
	}
	if v.data != nil {
		cursor = v.data.Cursor()
		heads[3].key, heads[3].value = cursor.Seek(from)
	}
	for {
		var least change
		for _, head := range heads {
			if head.key != nil && (least.key == nil || bytes.Compare(head.key, least.key) < 0) {
				least = head
			}
		}
		if least.key == nil || to != nil && bytes.Compare(least.key, to) >= 0 {
			return
		}
		if least.value != nil && !visit(least.key, least.value) {
			return
		}
		if bytes.Equal(heads[0].key, least.key) {
			latest++
			heads[0] = v.latest.get(latest)
		}
		if bytes.Equal(heads[1].key, least.key) {
			heads[1] = step(&recent)
		}
		if bytes.Equal(heads[2].key, least.key) {
			heads[2] = step(&flushing)
		}
		if bytes.Equal(heads[3].key, least.key) {
			heads[3].key, heads[3].value = cursor.Next()
		}
	}
}

func step(iter *btree.IterG[change]) change {
	if iter.Next() {
		return iter.Item()
	}
	return change{}
}

// Applied is the index of the last entry that the view reflects.
func (v *View) Applied() uint64 { return v.applied }

// Close ends the view, and invalidates all the bytes that it returned. Until then the file can
// neither reuse pages nor be closed.
func (v *View) Close() {
	if v.data != nil {
		_ = v.data.Tx().Rollback()
		v.readers.RUnlock()
	}
	*v = View{}
}

// View opens a view of the current state. It waits for none of the table's locks, so views may nest
// and never hold up a commit.
func (t *Table) View() (*View, error) {
	for {
		l := t.published.Load()
		if l == nil {
			return nil, ErrClosed
		}
		if l.file == nil {
			return &View{layers: l}, nil
		}
		if !l.readers.TryRLock() {
			continue // The file is being closed, so these layers have been replaced.
		}
		tx, err := l.file.Begin(false)
		now := t.published.Load()
		switch current := now != nil && now.generation == l.generation; {
		case current && err == nil:
			return &View{layers: l, data: tx.Bucket(dataBucket)}, nil
		case current:
			l.readers.RUnlock()
			return nil, err
		case err == nil:
			_ = tx.Rollback()
		}
		l.readers.RUnlock()
	}
}
