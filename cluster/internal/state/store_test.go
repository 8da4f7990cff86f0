package state

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/state/table"
	"github.com/muster/muster/messages/wire"
)

func TestBehavesLikeAMap(t *testing.T) {
	root := t.TempDir()
	keys := rapid.StringMatching(`[a-d]{1,3}`)
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		start := func() leader {
			s, err := Open(Config{Dir: dir, SnapshotBytes: 4 << 10})
			require.NoError(t, err)
			return awaitTerm(t, s)
		}
		l, model := start(), map[string]string{}
		defer func() { require.NoError(t, l.Close()) }()

		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				var writes []*wire.Write
				for _, key := range rapid.SliceOfN(keys, 0, 20).Draw(t, "keys") {
					if size := rapid.IntRange(-3, 6).Draw(t, "size"); size < 0 {
						writes = append(writes, &wire.Write{Key: []byte(key), Delete: true})
						delete(model, key)
					} else {
						model[key] = strings.Repeat(key, size*size*size)
						writes = append(writes, put(key, model[key]))
					}
				}
				require.NoError(t, l.commit(writes...))
			},
			"read": func(t *rapid.T) {
				from, to, most := keys.Draw(t, "from"), keys.Draw(t, "to"), rapid.IntRange(1, 30).Draw(t, "most")
				var want, got []string
				for _, key := range slices.Sorted(maps.Keys(model)) {
					if from <= key && key < to && len(want) < most {
						want = append(want, key)
					}
				}
				require.NoError(t, l.View(func(v actors.View) error {
					_, present := model[from]
					require.Equal(t, present, v.Get([]byte(from)) != nil)
					v.Scan([]byte(from), []byte(to), func(key, value []byte) bool {
						require.NotNil(t, value)
						require.Equal(t, value, v.Get(key))
						got = append(got, string(key))
						return len(got) < most
					})
					return nil
				}))
				require.Equal(t, want, got)
			},
			"reopen": func(t *rapid.T) {
				if rapid.IntRange(0, 7).Draw(t, "chance") != 5 {
					return
				}
				require.NoError(t, l.Close())
				r, err := OpenReadOnly(dir)
				require.NoError(t, err)
				got := contents(t, r)
				require.NoError(t, r.Close())
				require.Equal(t, model, got)
				l = start()
			},
			"": func(t *rapid.T) { require.Equal(t, model, contents(t, l)) },
		})
	})
}

func TestCommitsCompleteInOrderAndViewsSeeWholeBatches(t *testing.T) {
	l := lead(t, Config{Dir: t.TempDir(), SnapshotBytes: tiny})
	const batches = 2000
	var completed []int
	finished := make(chan struct{})
	for i := range batches {
		value := strconv.Itoa(i)
		writes := []*wire.Write{put("first", value), put("key/"+value, ""), put("last", value)}
		l.Commit(&wire.Batch{Term: l.term.Number, Writes: writes}, func(err error) {
			assert.NoError(t, err)
			completed = append(completed, i)
			if len(completed) == batches {
				close(finished)
			}
		})
	}
	for seen := 0; seen < batches+2; {
		all := contents(t, l)
		seen = len(all)
		if seen > 0 {
			require.Equal(t, strconv.Itoa(seen-3), all["first"])
			require.Equal(t, all["first"], all["last"])
		}
	}
	<-finished
	require.True(t, slices.IsSorted(completed))
}

func TestAViewStaysAsItWasWhileCommitsGoOn(t *testing.T) {
	l := lead(t, Config{Dir: t.TempDir(), SnapshotBytes: tiny})
	want := l.fillUntilCompacted(t)
	require.NoError(t, l.View(func(v actors.View) error {
		large := strings.Repeat("x", 4<<20)
		for range 3 {
			require.NoError(t, l.commit(put("fill/0001", large)))
		}
		require.Equal(t, want["fill/0001"], string(v.Get([]byte("fill/0001"))))
		require.Len(t, contents(t, l)["fill/0001"], len(large))
		return nil
	}))
}

func TestABadBatchChangesNothing(t *testing.T) {
	dir := t.TempDir()
	l := lead(t, Config{Dir: dir})
	stale := leader{l.Store, Term{Number: l.term.Number - 1}}
	require.ErrorIs(t, stale.commit(put("a", "1")), ErrNotLeader)
	require.ErrorIs(t, stale.commit(), ErrNotLeader)
	require.ErrorContains(t, l.commit(put("a", "1"), put("", "1")), "must have 1 to 32768")
	require.ErrorContains(t, l.commit(put(strings.Repeat("k", table.MaxKey+1), "1")), "must have 1 to 32768")
	require.NoError(t, l.commit())
	require.Empty(t, contents(t, l))

	require.NoError(t, l.Close())
	require.Empty(t, contents(t, lead(t, Config{Dir: dir})))
}

func TestCloseAnswersEveryCommitAndEndsTheTerm(t *testing.T) {
	l := lead(t, Config{Dir: t.TempDir()})
	var pending sync.WaitGroup
	for i := range 500 {
		pending.Add(1)
		batch := &wire.Batch{Term: l.term.Number, Writes: []*wire.Write{put(strconv.Itoa(i), "")}}
		l.Commit(batch, func(error) { pending.Done() })
	}
	require.NoError(t, l.Close())
	pending.Wait()

	require.Error(t, l.term.Context.Err())
	require.ErrorIs(t, l.commit(), ErrClosed)
	require.ErrorIs(t, l.View(func(actors.View) error { return nil }), ErrClosed)
	_, more := <-l.Terms()
	require.False(t, more)
}

func TestTheLogIsShortenedWithoutBeingAsked(t *testing.T) {
	dir := t.TempDir()
	l := lead(t, Config{Dir: dir, SnapshotBytes: tiny})
	for i := range 300 {
		require.NoError(t, l.commit(put("key", fmt.Sprintf("%500d", i))))
	}
	require.Eventually(t, func() bool {
		assert.NoError(t, l.commit())
		return len(stateFiles(t, dir, "log-*")) <= 8 && len(stateFiles(t, dir, "snapshot-*")) == 1
	}, patience, poll)
}

func TestSnapshotGivesACheckedCopy(t *testing.T) {
	l := lead(t, Config{Dir: t.TempDir(), SnapshotBytes: tiny})
	want := l.fill(t, 10)
	var backup bytes.Buffer
	require.NoError(t, l.Snapshot(func(_ actors.View, write func(io.Writer) error) error { return write(&backup) }))
	decode := func(b []byte) (map[string]string, error) {
		got := map[string]string{}
		stream, err := table.NewStream(bytes.NewReader(b))
		for err == nil {
			var key, value []byte
			if key, value, err = stream.Next(); err == nil {
				got[string(key)] = string(value)
			}
		}
		return got, err
	}

	got, err := decode(backup.Bytes())
	require.Equal(t, io.EOF, err)
	require.Equal(t, want, got)
	_, err = decode(backup.Bytes()[:backup.Len()-1])
	require.ErrorContains(t, err, "cut short")
	backup.Bytes()[100]++
	_, err = decode(backup.Bytes())
	require.ErrorContains(t, err, "damaged")
}

func TestAPrivateStoreThatLosesItsDirectoryNamesNoCluster(t *testing.T) {
	dir := t.TempDir()
	l := lead(t, Config{Dir: dir})
	require.NoError(t, os.RemoveAll(dir))
	err := <-l.Lost()
	require.ErrorContains(t, err, "run the work again")
	require.NotContains(t, err.Error(), "cluster")
}
