package table

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/tidwall/btree"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/messages/wire"
)

const (
	fileNameFormat = "state-%d.db"
	draftSuffix    = ".tmp"
	// entryCost is what replaying an entry costs beyond its writes, in bytes.
	entryCost = 256
	// backlogFlushes is how many flushes' worth of changes may wait before Apply does.
	backlogFlushes = 8
)

// ErrClosed is the answer of a store that has been closed.
var ErrClosed = errors.New("the store is closed")

// Options say how to open a table.
type Options struct {
	// FlushBytes is how much is applied between flushes, and so about what a restart replays.
	FlushBytes int64
	// ReadOnly leaves the disk alone: whatever is applied or restored stays in memory.
	ReadOnly bool
	Logger   hclog.Logger
	Drive    disk.Drive
}

// Table is an ordered map. Apply and Restore are for one goroutine, and the rest for any.
type Table struct {
	dir       string
	options   Options
	published atomic.Pointer[layers]
	flushed   atomic.Uint64

	// fileMu is held while the file is written or replaced. It must be locked before mu.
	fileMu sync.Mutex
	path   string

	mu      sync.Mutex
	changed sync.Cond
	recent  *overlay
	// backlog counts all that was applied since the last flush began, overwritten or not.
	backlog      int64
	flushingUpTo uint64
	flushErr     error

	stop       chan struct{}
	stopOnce   sync.Once
	background sync.WaitGroup
}

// Open opens the table in dir. A file that is damaged, or has applied less than oldest, is passed
// over, and the table starts empty.
func Open(dir string, oldest uint64, options Options) (*Table, error) {
	t := &Table{dir: dir, options: options, recent: newOverlay(), stop: make(chan struct{})}
	t.changed.L = &t.mu
	l := &layers{recent: newOverlay(), flushing: newOverlay(), readers: &sync.RWMutex{}}
	newest, all, err := listFiles(dir)
	if err != nil {
		return nil, err
	}
	t.path = t.pathFor(0)
	if newest != "" {
		verify := checkFile
		if options.ReadOnly {
			verify = checkForReading
		}
		switch applied, err := verify(newest); {
		case errors.Is(err, disk.ErrDamaged):
			options.Logger.Warn("rebuilding the state from the raft log", "cause", err)
		case err != nil:
			return nil, err
		case applied >= oldest:
			if l.file, err = openFile(newest, options.ReadOnly); err != nil {
				return nil, fmt.Errorf("open %s: %w", newest, err)
			}
			t.path, l.applied = newest, applied
		}
	}
	t.flushed.Store(l.applied)
	t.published.Store(l)
	if !options.ReadOnly {
		for _, path := range all {
			if l.file == nil || path != t.path {
				_ = os.Remove(path) // If this fails, the next Open ignores the file too.
			}
		}
		t.background.Go(t.flushForever)
	}
	return t, nil
}

func (t *Table) pathFor(index uint64) string {
	return filepath.Join(t.dir, fmt.Sprintf(fileNameFormat, index))
}

// listFiles returns the state file with the highest index, and a list of all state files including drafts.
func listFiles(dir string) (newest string, all []string, err error) {
	files, err := os.ReadDir(dir)
	var highest uint64
	for _, file := range files {
		var index uint64
		name, draft := strings.CutSuffix(file.Name(), draftSuffix)
		if _, err := fmt.Sscanf(name, fileNameFormat, &index); err != nil || name != fmt.Sprintf(fileNameFormat, index) {
			continue
		}
		all = append(all, filepath.Join(dir, file.Name()))
		if !draft && index >= highest {
			newest, highest = all[len(all)-1], index
		}
	}
	return newest, all, err
}

// Applied is the index of the last entry that views reflect.
func (t *Table) Applied() uint64 {
	if l := t.published.Load(); l != nil {
		return l.applied
	}
	return 0
}

// Flushed is the index of the last entry that the file holds. A restart needs the log after it.
func (t *Table) Flushed() uint64 { return t.flushed.Load() }

// Apply makes the writes of the entry at index visible at once, and keeps their bytes. It waits while
// the flush is far behind, unless the flush is failing: see [Table.Stalled].
func (t *Table) Apply(index uint64, writes []*wire.Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.overfull() && t.flushErr == nil && !t.stopped() {
		t.changed.Wait()
	}
	next := *t.published.Load()
	next.applied = index
	if len(next.latest)+len(writes) <= t.maxLatest() {
		next.latest = next.latest.with(writes)
	} else {
		t.addToRecent(&next, writes)
	}
	t.backlog += entryCost
	for _, w := range writes {
		t.backlog += changeOf(w).size()
	}
	t.published.Store(&next)
	if t.backlog >= t.options.FlushBytes {
		t.changed.Broadcast()
	}
}

// maxLatest is the most changes in the short list. It shrinks with the flushes, so that a small table uses every layer.
func (t *Table) maxLatest() int { return int(min(128, t.options.FlushBytes>>9)) }

// addToRecent moves the latest changes of layers that are not yet published into their tree, and then adds the writes.
func (t *Table) addToRecent(next *layers, writes []*wire.Write) {
	var hint btree.PathHint
	for _, c := range next.latest {
		t.recent.SetHint(*c, &hint)
	}
	for _, w := range writes {
		t.recent.SetHint(changeOf(w), &hint)
	}
	next.latest = nil
	next.recent = t.recent.Copy()
}

func (t *Table) overfull() bool {
	return !t.options.ReadOnly && t.backlog > backlogFlushes*t.options.FlushBytes
}

// Stalled returns the flush's error once the unflushed changes have reached their limit in memory, and otherwise nil.
// Nothing more should be committed while it returns an error.
func (t *Table) Stalled() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.overfull() {
		return t.flushErr
	}
	return nil
}

func (t *Table) stopped() bool {
	select {
	case <-t.stop:
		return true
	default:
		return false
	}
}

// StopFlushing starts no more flushes, and frees an Apply that waits for one.
func (t *Table) StopFlushing() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopOnce.Do(func() { close(t.stop) })
	t.changed.Broadcast()
}

// Close waits for open views. It does not flush, because replaying the log costs less.
func (t *Table) Close() error {
	t.StopFlushing()
	t.background.Wait()
	if l := t.published.Swap(nil); l != nil && l.file != nil {
		return l.closeFile()
	}
	return nil
}
