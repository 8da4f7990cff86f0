package table_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/table"
	"github.com/muster/muster/messages/wire"
)

const flushBytes = 4 << 10

var errFault = errors.New("a planted fault")

type pairs map[string]string

type fault int

const (
	works fault = iota
	failsBeforeWriting
	failsAfterWriting
)

// drive is the real disk, but can fail a flush or keep it waiting.
type drive struct {
	disk.Real
	mu    sync.Mutex
	fault fault
	gate  chan struct{}
}

func (d *drive) set(f fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = f
}

func (d *drive) hold() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	gate := make(chan struct{})
	d.gate = gate
	return sync.OnceFunc(func() { close(gate) })
}

func (d *drive) Delegate(_ string, write func() error) error {
	d.mu.Lock()
	fault, gate := d.fault, d.gate
	d.mu.Unlock()
	if gate != nil {
		<-gate
	}
	switch fault {
	case failsBeforeWriting:
		return errFault
	case failsAfterWriting:
		return errors.Join(write(), errFault)
	}
	return write()
}

func options(d disk.Drive) table.Options {
	return table.Options{FlushBytes: flushBytes, Logger: hclog.NewNullLogger(), Drive: d}
}

func readOnly() table.Options {
	o := options(disk.Real{})
	o.ReadOnly = true
	return o
}

func open(t require.TestingT, dir string, oldest uint64, o table.Options) *table.Table {
	opened, err := table.Open(dir, oldest, o)
	require.NoError(t, err)
	return opened
}

func openForTest(t *testing.T, dir string, oldest uint64, o table.Options) *table.Table {
	opened := open(t, dir, oldest, o)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })
	return opened
}

// put has a nil value in place of an empty one, as a decoded write does.
func put(key, value string) *wire.Write {
	return &wire.Write{Key: []byte(key), Value: append([]byte(nil), value...)}
}

// filler is large enough to start a flush.
func filler() *wire.Write { return put("filler", strings.Repeat("f", flushBytes)) }

func pairsOf(view *table.View) pairs {
	all := pairs{}
	view.Scan(nil, []byte{0xff}, func(key, value []byte) bool {
		all[string(key)] = string(value)
		return true
	})
	return all
}

func contents(t *testing.T, of *table.Table) pairs {
	view, err := of.View()
	require.NoError(t, err)
	defer view.Close()
	return pairsOf(view)
}

func restore(into *table.Table, encoded []byte) error {
	stream, err := table.NewStream(bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	return into.Restore(stream, func() error { return nil })
}

func fileNames(t require.TestingT, dir string) (names []string) {
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

// stored gives a directory whose file holds the content at the index.
func stored(t *testing.T, index uint64, content pairs) string {
	dir := t.TempDir()
	opened := open(t, dir, 0, options(disk.Real{}))
	require.NoError(t, restore(opened, encode(index, 1, content)))
	require.NoError(t, opened.Close())
	return dir
}

func TestApplyWaitsWhileTheFlushIsFarBehind(t *testing.T) {
	const entries = 100
	for name, free := range map[string]func(*table.Table, func()){
		"until it catches up":  func(_ *table.Table, release func()) { release() },
		"until flushing stops": func(opened *table.Table, _ func()) { opened.StopFlushing() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slow := &drive{}
				release := slow.hold()
				defer release()
				opened := openForTest(t, t.TempDir(), 0, options(slow))
				var done atomic.Bool
				go func() {
					for index := range uint64(entries) {
						opened.Apply(index+1, []*wire.Write{filler()})
					}
					done.Store(true)
				}()
				synctest.Wait()
				require.False(t, done.Load())
				require.NoError(t, opened.Stalled(), "a slow disk has not failed")
				free(opened, release)
				synctest.Wait()
				require.EqualValues(t, entries, opened.Applied())
			})
		})
	}
}

func TestAFailingFlushStallsTheTableOnlyOnceMemoryIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := &drive{fault: failsBeforeWriting}
		opened := openForTest(t, t.TempDir(), 0, options(full))
		opened.Apply(1, []*wire.Write{filler()})
		synctest.Wait()
		require.NoError(t, opened.Stalled())
		for index := uint64(2); index <= 100; index++ {
			opened.Apply(index, []*wire.Write{filler()})
		}
		require.ErrorIs(t, opened.Stalled(), errFault)

		full.set(works)
		time.Sleep(time.Minute) // The clock is synctest's.
		require.NoError(t, opened.Stalled())
		require.EqualValues(t, 100, opened.Flushed())
	})
}

func TestAFileThatTheLogNoLongerReachesIsPassedOver(t *testing.T) {
	dir := stored(t, 7, pairs{"a": "1"})
	require.Equal(t, pairs{"a": "1"}, contents(t, openForTest(t, dir, 7, readOnly())))
	tooOld := openForTest(t, dir, 8, readOnly())
	require.Zero(t, tooOld.Applied())
	require.Empty(t, contents(t, tooOld))
}

func TestAFileWithAChangedByteIsPassedOver(t *testing.T) {
	for _, text := range []string{"the key", "the value"} {
		dir := stored(t, 7, pairs{"the key": "the value"})
		path := filepath.Join(dir, "state-7.db")
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte(text), []byte("T"+text[1:])), 0o600))

		opened := openForTest(t, dir, 0, options(disk.Real{}))
		require.Zero(t, opened.Applied(), text)
		require.Empty(t, contents(t, opened), text)
	}
}

func TestOpenKeepsTheHighestFileAndThoseThatItDidNotMake(t *testing.T) {
	dir := stored(t, 10, pairs{"a": "1"})
	others := []string{"notes", "state-011.db", "state-12.db.copy"}
	for _, name := range append([]string{"state-9.db", "state-11.db.tmp"}, others...) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("text"), 0o600))
	}
	require.Equal(t, pairs{"a": "1"}, contents(t, openForTest(t, dir, 0, options(disk.Real{}))))
	require.ElementsMatch(t, append(others, "state-10.db"), fileNames(t, dir))
}

func TestAReadOnlyTableLeavesTheDiskAlone(t *testing.T) {
	dir := stored(t, 7, pairs{"a": "1"})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state-3.db"), nil, 0o600))
	opened := open(t, dir, 0, readOnly())
	for index := uint64(8); index < 100; index++ {
		opened.Apply(index, []*wire.Write{filler(), put("filler", "2")})
	}
	require.Equal(t, pairs{"a": "1", "filler": "2"}, contents(t, opened))
	require.NoError(t, restore(opened, encode(200, 1, pairs{"b": "3"})))
	require.Equal(t, pairs{"b": "3"}, contents(t, opened))
	require.NoError(t, opened.Close())

	require.Equal(t, []string{"state-3.db", "state-7.db"}, fileNames(t, dir))
	require.Equal(t, pairs{"a": "1"}, contents(t, openForTest(t, dir, 0, readOnly())))
}

func TestAClosedTableGivesNoView(t *testing.T) {
	opened := open(t, t.TempDir(), 0, options(disk.Real{}))
	require.NoError(t, opened.Close())
	_, err := opened.View()
	require.ErrorIs(t, err, table.ErrClosed)
}

func TestViewsEndOneByOneWhileTheirFileWaitsToBeClosed(t *testing.T) {
	// The patience only ends a test that would hang.
	const patience = 20 * time.Second
	opened := open(t, stored(t, 1, pairs{"a": "1"}), 0, readOnly())
	views := make([]*table.View, 200)
	for i := range views {
		var err error
		views[i], err = opened.View()
		require.NoError(t, err)
	}
	require.NoError(t, restore(opened, encode(2, 1, pairs{"a": "2"})))
	closed := make(chan error)
	go func() {
		for _, view := range views {
			runtime.Gosched() // This lets the closing of the old file begin.
			assert.Equal(t, pairs{"a": "1"}, pairsOf(view))
			view.Close()
		}
		closed <- opened.Close()
	}()
	select {
	case err := <-closed:
		require.NoError(t, err)
	case <-time.After(patience):
		require.Fail(t, "closing one view waits for the others")
	}
}
