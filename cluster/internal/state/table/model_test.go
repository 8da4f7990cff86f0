package table_test

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/cluster/internal/state/table"
	"github.com/muster/muster/messages/wire"
)

// There are few keys, so that a key is often in several layers at once. Long values spread them over several pages.
var (
	anyKey   = rapid.StringMatching(`[\x00ab]{1,3}`)
	anyValue = rapid.Custom(func(t *rapid.T) string {
		letter := rapid.StringMatching(`[a-z]`).Draw(t, "letter")
		return strings.Repeat(letter, rapid.SampledFrom([]int{1, 0, 7, 900}).Draw(t, "length"))
	})
)

// machine drives a table and a map side by side.
type machine struct {
	dir   string
	drive *drive
	table *table.Table
	// applied is the last index, and history is what the table held at each index.
	applied uint64
	history map[uint64]pairs
	// held are views that stay open while the table changes.
	held []heldView
}

type heldView struct {
	view  *table.View
	index uint64
}

func TestTheTableBehavesLikeASortedMap(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			dir, err := os.MkdirTemp(root, "")
			require.NoError(t, err)
			m := &machine{dir: dir, drive: &drive{}, history: map[uint64]pairs{0: {}}}
			m.table = open(t, dir, 0, options(m.drive))
			defer m.close(t)
			actions := []func(*rapid.T){
				m.apply, m.apply, m.applyDuringAFlush, m.applyWhileFlushesFail, m.holdView, m.restore, m.reopen,
			}
			for range rapid.IntRange(1, 10).Draw(t, "actions") {
				actions[rapid.IntRange(0, len(actions)-1).Draw(t, "action")](t)
				m.check(t)
			}
		})
	})
}

func (m *machine) commit(writes ...*wire.Write) {
	next := maps.Clone(m.history[m.applied])
	for _, write := range writes {
		if write.Delete {
			delete(next, string(write.Key))
		} else {
			next[string(write.Key)] = string(write.Value)
		}
	}
	m.applied++
	m.history[m.applied] = next
	m.table.Apply(m.applied, writes)
	synctest.Wait()
}

func drawWrites(t *rapid.T) (writes []*wire.Write) {
	for _, key := range rapid.SliceOfN(anyKey, 0, 12).Draw(t, "keys") {
		if rapid.IntRange(0, 2).Draw(t, "kind") == 0 {
			writes = append(writes, &wire.Write{Key: []byte(key), Delete: true})
		} else {
			writes = append(writes, put(key, anyValue.Draw(t, "value")))
		}
	}
	return writes
}

func (m *machine) apply(t *rapid.T) { m.commit(drawWrites(t)...) }

func (m *machine) applyDuringAFlush(t *rapid.T) {
	release := m.drive.hold()
	defer synctest.Wait()
	defer release()
	m.commit(append(drawWrites(t), filler())...)
	m.apply(t)
	m.check(t)
	m.holdView(t)
}

func (m *machine) applyWhileFlushesFail(t *rapid.T) {
	flushed := m.table.Flushed()
	m.drive.set(rapid.SampledFrom([]fault{failsBeforeWriting, failsAfterWriting}).Draw(t, "fault"))
	m.commit(append(drawWrites(t), filler())...)
	m.apply(t)
	m.check(t)
	require.Equal(t, flushed, m.table.Flushed(), "a flush that failed does not count")
	m.drive.set(works)
	switch rapid.SampledFrom([]string{"retry", "restore", "reopen"}).Draw(t, "next") {
	case "restore":
		m.restore(t)
	case "reopen":
		m.reopen(t)
	default:
		time.Sleep(time.Minute) // The clock is synctest's.
		require.Greater(t, m.table.Flushed(), flushed)
	}
}

func (m *machine) holdView(t *rapid.T) {
	view, err := m.table.View()
	require.NoError(t, err)
	m.held = append(m.held, heldView{view, m.applied})
}

func (m *machine) restore(t *rapid.T) {
	content := pairs(rapid.MapOfN(anyKey, anyValue, 0, 12).Draw(t, "content"))
	index := m.applied + rapid.Uint64Range(1, 12).Draw(t, "ahead")
	var refusal error
	if rapid.IntRange(0, 3).Draw(t, "refused") == 3 {
		refusal = errFault
	}
	stream, err := table.NewStream(bytes.NewReader(encode(index, 1, content)))
	require.NoError(t, err)
	require.ErrorIs(t, m.table.Restore(stream, func() error { return refusal }), refusal)
	if refusal == nil {
		m.applied = index
		m.history[index] = content
		require.Equal(t, index, m.table.Flushed())
	}
	m.check(t)
	// The old file waits for its views on a lock, and synctest.Wait would wait for that.
	m.closeViews()
	synctest.Wait()
	require.LessOrEqual(t, len(fileNames(t, m.dir)), 1, "a replaced or refused file is removed")
}

// reopen goes on from whatever the file holds, as a replay of the log would.
func (m *machine) reopen(t *rapid.T) {
	flushed := m.table.Flushed()
	m.close(t)
	m.table = open(t, m.dir, flushed, options(m.drive))
	require.GreaterOrEqual(t, m.table.Applied(), flushed)
	require.LessOrEqual(t, m.table.Applied(), m.applied)
	m.applied = m.table.Applied()
}

func (m *machine) closeViews() {
	for _, held := range m.held {
		held.view.Close()
	}
	m.held = nil
}

func (m *machine) close(t *rapid.T) {
	m.closeViews()
	require.NoError(t, m.table.Close())
}

func (m *machine) check(t *rapid.T) {
	require.Equal(t, m.applied, m.table.Applied())
	view, err := m.table.View()
	require.NoError(t, err)
	defer view.Close()
	m.checkView(t, view, m.applied)
	for _, held := range m.held {
		m.checkView(t, held.view, held.index)
	}
}

func (m *machine) checkView(t *rapid.T, view *table.View, index uint64) {
	want := m.history[index]
	require.Equal(t, index, view.Applied())
	require.Equal(t, want, pairsOf(view))

	for _, key := range rapid.SliceOfN(anyKey, 4, 4).Draw(t, "gets") {
		value, present := want[key]
		got := view.Get([]byte(key))
		require.Equal(t, present, got != nil, "key %q", key)
		require.Equal(t, value, string(got))
	}

	from, to, most := anyKey.Draw(t, "from"), anyKey.Draw(t, "to"), rapid.IntRange(1, 20).Draw(t, "most")
	var inRange, visited []string
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if key >= from && key < to && len(inRange) < most {
			inRange = append(inRange, key)
		}
	}
	view.Scan([]byte(from), []byte(to), func(key, _ []byte) bool {
		visited = append(visited, string(key))
		return len(visited) < most
	})
	require.Equal(t, inRange, visited)
}
