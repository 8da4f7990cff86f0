package state

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/raftlog"
)

// logStore is raft's LogStore. raft remembers where the log ends, and corrects that only after an append has succeeded.
// So this type also covers the two cases in which the log gets shorter.
type logStore struct {
	*raftlog.Log
	store *Store
	// dropped is set from when raft drops conflicting entries until it stores those that replace them. Both calls come
	// from its main goroutine.
	dropped bool
	// supersededEnd is where the log ended before a leader's snapshot replaced it, until the next append.
	supersededEnd atomic.Uint64
}

// DeleteRange is called by raft both to compact the log and to drop conflicting entries. Only compaction includes the
// first entry, which is committed and so is never part of a conflict. Compaction keeps the entries that the table would
// need after a restart.
func (l *logStore) DeleteRange(from, to uint64) error {
	if first, _ := l.Bounds(); from <= first {
		return l.Compact(min(to, l.store.table.Flushed()))
	}
	l.dropped = true
	return l.insist(func() error { return l.DropFrom(from) })
}

func (l *logStore) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *logStore) StoreLogs(entries []*raft.Log) (err error) {
	write := func() error {
		if err := l.store.admitEntries(entries); err != nil {
			return l.store.endIfOutdated(err)
		}
		return l.Log.StoreLogs(entries)
	}
	if l.dropped {
		l.dropped = false
		err = l.insist(write)
	} else {
		err = write()
	}
	if err == nil {
		l.supersededEnd.Store(0)
	}
	return err
}

// insist repeats a write until it succeeds or raft has been shut down. If replacing entries failed halfway, raft would
// go on to vote, compare and commit based on entries that are gone. Retrying makes the failure look like a slow disk,
// which raft does handle.
func (l *logStore) insist(write func() error) error {
	err := write()
	if err == nil {
		return nil
	}
	resume := l.store.transport.Refuse(err)
	defer resume()
	for err != nil {
		select {
		case <-time.After(diskPoll):
			err = write()
		case <-l.store.stopping:
			return err
		}
	}
	return nil
}

// supersede starts the log again from a leader's snapshot, unless it holds the snapshot's last entry.
func (l *logStore) supersede(index, term uint64) error {
	if l.Holds(index, term) {
		return nil
	}
	_, last := l.Bounds()
	err := l.Restart(index, term)
	if err == nil {
		l.supersededEnd.Store(max(last, l.supersededEnd.Load()))
	}
	return err
}

// GetLog returns an entry. raft still believes that the log holds the superseded entries past the snapshot, so GetLog
// returns those as entries of term 0. raft then replaces them as it does any conflict, whereas it would give up on a
// missing entry. They contradict what was committed, so they are never applied, and this server cannot be elected while
// they last.
func (l *logStore) GetLog(index uint64, entry *raft.Log) error {
	err := l.Log.GetLog(index, entry)
	if !errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if _, last := l.Bounds(); last < index && index <= l.supersededEnd.Load() {
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
		return nil
	}
	return err
}
