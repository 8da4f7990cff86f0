package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages/wire"
)

// Store is an empty store under test, on a server that leads.
type Store struct {
	actors.Store
	Term uint64
	// Await lets the store work until done is true, and fails the test if it never is.
	Await func(done func() bool)
	// Depose has another server take over, and gives that one's store.
	Depose func() Store
}

// TestStore runs the suite. For each case, with calls test on a new store, and may do so more than once.
func TestStore(t *testing.T, with func(t *testing.T, test func(Store))) {
	for name, test := range map[string]func(*testing.T, Store){
		"it reads like a sorted map":                      readsLikeASortedMap,
		"commits complete in order, and are visible":      commitsCompleteInOrder,
		"a commit's done may start the next":              doneMayStartTheNextCommit,
		"a view stays as it was":                          viewStaysAsItWas,
		"a view gives its reader's error":                 viewGivesItsReadersError,
		"a batch of another term changes nothing":         batchOfAnotherTermChangesNothing,
		"a batch with a bad key changes nothing":          batchWithABadKeyChangesNothing,
		"a new leader has all that the last one was told": newLeaderHasWhatWasAcknowledged,
		"a deposed leader commits nothing":                deposedLeaderCommitsNothing,
	} {
		t.Run(name, func(t *testing.T) { with(t, func(s Store) { test(t, s) }) })
	}
}

const (
	// keyPrefix is one that no record has, as the testkit checks the records that it sees.
	keyPrefix = "\xf0"
	maxKey    = 32 << 10
)

func put(key, value string) *wire.Write {
	return &wire.Write{Key: []byte(keyPrefix + key), Value: []byte(value)}
}

// answers collects how commits ended, in the order in which they did.
type answers struct {
	mu   sync.Mutex
	errs []error
}

func (a *answers) add(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.errs = append(a.errs, err)
}

func (a *answers) await(s Store, count int) []error {
	s.Await(func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return len(a.errs) >= count
	})
	// More answers may be on their way.
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.errs)
}

func (s Store) commitIn(term uint64, writes ...*wire.Write) error {
	var a answers
	s.Commit(&wire.Batch{Term: term, Writes: writes}, a.add)
	return a.await(s, 1)[0]
}

func (s Store) commit(writes ...*wire.Write) error { return s.commitIn(s.Term, writes...) }

func contentsOf(view actors.View) map[string]string {
	all := map[string]string{}
	view.Scan([]byte(keyPrefix), []byte{0xff}, func(key, value []byte) bool {
		all[string(key[len(keyPrefix):])] = string(value)
		return true
	})
	return all
}

func (s Store) contents(t *testing.T) (all map[string]string) {
	assert.NoError(t, s.View(func(view actors.View) error {
		all = contentsOf(view)
		return nil
	}))
	return all
}

func readsLikeASortedMap(t *testing.T, s Store) {
	random := rand.New(rand.NewPCG(1, 1))
	// Few and short keys make many that are equal, or prefixes of each other.
	randomKey := func() string {
		key := ""
		for range random.IntN(4) {
			key += []string{"\x00", "a", "\xff"}[random.IntN(3)]
		}
		return key
	}
	model := map[string]string{}
	for commit := range 60 {
		var writes []*wire.Write
		for range 1 + random.IntN(8) {
			key, value := randomKey(), []string{"", fmt.Sprint(commit), fmt.Sprintf("%1000d", commit)}[random.IntN(3)]
			write := put(key, value)
			write.Delete = random.IntN(3) == 0
			if write.Delete {
				delete(model, keyPrefix+key)
			} else {
				model[keyPrefix+key] = value
			}
			if value == "" {
				write.Value = nil
			}
			writes = append(writes, write)
		}
		require.NoError(t, s.commit(writes...))
		require.NoError(t, s.View(func(view actors.View) error {
			for range 10 {
				checkGet(t, view, model, keyPrefix+randomKey())
				checkScan(t, view, model, keyPrefix+randomKey(), keyPrefix+randomKey(), 1+random.IntN(20))
			}
			checkScan(t, view, model, "", "\xff", len(model)+1)
			checkScan(t, view, model, "", "", len(model)+1)
			return nil
		}))
	}
}

func checkGet(t *testing.T, view actors.View, model map[string]string, key string) {
	want, present := model[key]
	got := view.Get([]byte(key))
	require.Equal(t, present, got != nil, "only an absent key gives nil: %q", key)
	require.Equal(t, want, string(got))
}

func checkScan(t *testing.T, view actors.View, model map[string]string, from, to string, most int) {
	var want, got []string
	for _, key := range slices.Sorted(maps.Keys(model)) {
		if from <= key && key < to && len(want) < most {
			want = append(want, key+"="+model[key])
		}
	}
	view.Scan([]byte(from), []byte(to), func(key, value []byte) bool {
		got = append(got, string(key)+"="+string(value))
		return len(got) < most
	})
	require.Equal(t, want, got, "from %q to %q", from, to)
}

// commitPairs starts so many commits without waiting. The nth sets both "a" and "b" to n.
func commitPairs(s Store, count int, done func(n string, err error)) {
	for i := range count {
		n := fmt.Sprintf("%04d", i)
		s.Commit(&wire.Batch{Term: s.Term, Writes: []*wire.Write{put("a", n), put("b", n)}}, func(err error) { done(n, err) })
	}
}

func commitsCompleteInOrder(t *testing.T, s Store) {
	const count = 200
	var a answers
	var order []string
	commitPairs(s, count, func(n string, err error) {
		order = append(order, n)
		seen := s.contents(t)
		assert.Equal(t, seen["a"], seen["b"], "a batch is seen whole")
		assert.GreaterOrEqual(t, seen["a"], n)
		a.add(err)
	})
	require.NoError(t, s.commit())
	require.Equal(t, make([]error, count), a.errs, "a barrier ends after all that came before it")
	assert.IsIncreasing(t, order)
}

// The Journal relies on this, because it handles the end of a commit on the goroutine that reports it.
func doneMayStartTheNextCommit(t *testing.T, s Store) {
	var a answers
	s.Commit(&wire.Batch{Term: s.Term, Writes: []*wire.Write{put("a", "first")}}, func(err error) {
		a.add(err)
		s.Commit(&wire.Batch{Term: s.Term, Writes: []*wire.Write{put("a", "second")}}, a.add)
	})
	require.Equal(t, []error{nil, nil}, a.await(s, 2))
	assert.Equal(t, map[string]string{"a": "second"}, s.contents(t))
}

func viewStaysAsItWas(t *testing.T, s Store) {
	require.NoError(t, s.commit(put("changed", "old"), put("deleted", "old")))
	require.NoError(t, s.View(func(view actors.View) error {
		require.NoError(t, s.commit(put("changed", "new"), put("added", "new"), &wire.Write{Key: []byte(keyPrefix + "deleted"), Delete: true}))
		assert.Equal(t, map[string]string{"changed": "new", "added": "new"}, s.contents(t))
		assert.Equal(t, map[string]string{"changed": "old", "deleted": "old"}, contentsOf(view))
		return nil
	}))
}

func viewGivesItsReadersError(t *testing.T, s Store) {
	own := errors.New("the reader's own")
	assert.ErrorIs(t, s.View(func(actors.View) error { return own }), own)
}

func batchOfAnotherTermChangesNothing(t *testing.T, s Store) {
	for _, term := range []uint64{s.Term - 1, s.Term + 1} {
		assert.Error(t, s.commitIn(term, put("stale", "")))
		assert.Error(t, s.commitIn(term), "a barrier")
	}
	require.NoError(t, s.commit(put("good", "")))
	assert.Equal(t, map[string]string{"good": ""}, s.contents(t))
}

func batchWithABadKeyChangesNothing(t *testing.T, s Store) {
	for _, size := range []int{0, maxKey + 1} {
		assert.Error(t, s.commit(put("beside", ""), &wire.Write{Key: bytes.Repeat([]byte(keyPrefix), size)}), "a key of %d bytes", size)
	}
	assert.Empty(t, s.contents(t))
	assert.NoError(t, s.commit(&wire.Write{Key: bytes.Repeat([]byte(keyPrefix), maxKey)}))
}

func newLeaderHasWhatWasAcknowledged(t *testing.T, s Store) {
	const count = 200
	var a answers
	acknowledged := ""
	commitPairs(s, count, func(n string, err error) {
		if err == nil {
			acknowledged = n
		}
		a.add(err)
	})
	a.await(s, 1)
	next := s.Depose()
	require.Greater(t, next.Term, s.Term)
	require.NoError(t, next.commit())
	settled := next.contents(t)

	require.Len(t, a.await(s, count), count, "each commit is answered once")
	assert.Equal(t, settled["a"], settled["b"], "a batch is kept whole")
	assert.GreaterOrEqual(t, settled["a"], acknowledged)
	require.NoError(t, next.commit())
	assert.Equal(t, settled, next.contents(t), "nothing of the old term takes effect after a barrier")
}

func deposedLeaderCommitsNothing(t *testing.T, s Store) {
	require.NoError(t, s.commit(put("kept", "")))
	next := s.Depose()
	assert.Error(t, s.commit(put("late", "")))
	assert.Error(t, s.commit(), "a barrier")
	assert.Error(t, s.commitIn(next.Term, put("borrowed", "")))
	require.NoError(t, next.commit())
	assert.Equal(t, map[string]string{"kept": ""}, next.contents(t))
	assert.Equal(t, map[string]string{"kept": ""}, s.contents(t), "it can still be read")
}
