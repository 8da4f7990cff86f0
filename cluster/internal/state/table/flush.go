package table

import (
	"time"

	"go.etcd.io/bbolt"
)

const flushRetry = 250 * time.Millisecond

func (t *Table) flushForever() {
	for t.awaitBacklog() {
		err := t.flush()
		t.mu.Lock()
		if err != nil && t.flushErr == nil {
			t.options.Logger.Error("cannot write the state file; will keep trying", "error", err)
		}
		t.flushErr = err
		t.changed.Broadcast()
		t.mu.Unlock()
		if err != nil {
			select {
			case <-time.After(flushRetry):
			case <-t.stop:
			}
		}
	}
}

// awaitBacklog reports false when it is time to stop.
func (t *Table) awaitBacklog() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.backlog < t.options.FlushBytes && t.flushErr == nil && !t.stopped() {
		t.changed.Wait()
	}
	return !t.stopped()
}

// flush moves one overlay into the file. A key that was put and deleted within it dirties no page.
func (t *Table) flush() error {
	t.fileMu.Lock()
	defer t.fileMu.Unlock()
	l, upTo := t.freeze()
	write := func(db *bbolt.DB) error {
		return t.options.Drive.Delegate(t.path, func() error { return writeFile(db, upTo, l.flushing.Scan) })
	}
	var err error
	file := l.file
	if file == nil {
		file, err = buildFile(t.path, write)
	} else {
		err = write(file)
	}
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	next := *t.published.Load()
	next.flushing, next.file = newOverlay(), file
	next.generation++
	t.published.Store(&next)
	t.flushed.Store(upTo)
	return nil
}

// freeze sets the recent changes aside to be flushed, unless a failed flush has left some.
func (t *Table) freeze() (*layers, uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := *t.published.Load()
	if next.flushing.Len() == 0 {
		t.addToRecent(&next, nil)
		next.flushing, next.recent = next.recent, newOverlay()
		t.recent, t.backlog, t.flushingUpTo = newOverlay(), 0, next.applied
		t.published.Store(&next)
		t.changed.Broadcast()
	}
	return &next, t.flushingUpTo
}
