package state

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages/wire"
)

const (
	// patience only ends a test that would hang.
	patience = time.Minute
	poll     = 2 * time.Millisecond
	// tiny makes a few batches enough for flushes, new segments and snapshots.
	tiny = 16 << 10
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		commitUntilKilled(dir)
	}
	goleak.VerifyTestMain(m)
}

// leader is a store and the term that it leads.
type leader struct {
	*Store
	term Term
}

func awaitTerm(t require.TestingT, s *Store) leader {
	select {
	case term := <-s.Terms():
		return leader{s, term}
	case <-time.After(patience):
		require.FailNow(t, "no term began")
		return leader{}
	}
}

func open(t testing.TB, cfg Config) *Store {
	s, err := Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func lead(t testing.TB, cfg Config) leader { return awaitTerm(t, open(t, cfg)) }

func (l leader) commit(writes ...*wire.Write) error {
	done := make(chan error, 1)
	l.Commit(&wire.Batch{Term: l.term.Number, Writes: writes}, func(err error) { done <- err })
	return <-done
}

func put(key, value string) *wire.Write {
	return &wire.Write{Key: []byte(key), Value: []byte(value)}
}

// fill commits n batches of about 2 KiB, and gives all that the store then holds.
func (l leader) fill(t require.TestingT, n int) map[string]string {
	for i := range n {
		require.NoError(t, l.commit(put(fmt.Sprintf("fill/%04d", i), fmt.Sprintf("%2000d", i))))
	}
	return contents(t, l)
}

// fillUntilCompacted also makes sure of a snapshot, a state file and a log that has lost its start.
func (l leader) fillUntilCompacted(t require.TestingT) map[string]string {
	want := l.fill(t, 40)
	require.Eventually(t, func() bool {
		_ = l.raft.Snapshot().Error()
		first, _ := l.log.Bounds()
		return first > 10
	}, patience, poll)
	return want
}

type viewer interface {
	View(func(actors.View) error) error
}

func contents(t require.TestingT, s viewer) map[string]string {
	all := map[string]string{}
	require.NoError(t, s.View(func(v actors.View) error {
		v.Scan(nil, []byte{0xff}, func(key, value []byte) bool {
			all[string(key)] = string(value)
			return true
		})
		return nil
	}))
	return all
}

func stateFiles(t require.TestingT, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, folderName, pattern))
	require.NoError(t, err)
	return paths
}
