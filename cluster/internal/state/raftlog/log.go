package raftlog

import (
	"fmt"
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/disk"
)

// Log is a sequence of entries with no gaps. It implements [raft.LogStore] except for DeleteRange. It does not store an
// entry's Extensions or AppendedAt.
type Log struct {
	control *control
	dir     string
	// absoluteDir stays right if the program changes its working directory.
	absoluteDir   string
	options       Options
	configuration uint64

	// writing is held across a change and its syncs, and mu only to publish it, so that no reader
	// waits for the disk.
	writing  sync.Mutex
	mu       sync.RWMutex
	segments []*segment // Only the last may be empty.

	shortage atomic.Pointer[shortage] // changed only under writing
}

func (l *Log) tail() *segment { return l.segments[len(l.segments)-1] }

// ConfigurationAtOpen is the index of the last configuration entry that [Open] found, or 0.
func (l *Log) ConfigurationAtOpen() uint64 { return l.configuration }

// Bounds gives the first and the last index, or zeros for an empty log.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.segments[0].offsets) == 0 {
		return 0, 0
	}
	return l.segments[0].first, l.tail().next() - 1
}

// FirstIndex implements [raft.LogStore].
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.Bounds()
	return first, nil
}

// LastIndex implements [raft.LogStore].
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.Bounds()
	return last, nil
}

// find gives the position of the segment that holds index, or -1.
func (l *Log) find(index uint64) int {
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].next() > index })
	if i == len(l.segments) || index < l.segments[i].first {
		return -1
	}
	return i
}

// GetLog implements [raft.LogStore].
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	i := l.find(index)
	if i < 0 {
		return raft.ErrLogNotFound
	}
	return l.segments[i].read(index, entry)
}

// StoreLog implements [raft.LogStore].
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs durably appends entries. After an error the log is as it was.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, last := l.Bounds()
	if entries[0].Index != last+1 {
		return fmt.Errorf("entry %d does not follow entry %d", entries[0].Index, last)
	}
	err := l.readyTail()
	if err == nil {
		err = l.appendTo(l.tail(), entries)
	}
	if err != nil {
		l.noteShortage(entries, err)
	}
	return err
}

// readyTail does what must come before an append.
func (l *Log) readyTail() error {
	if err := l.control.settle(); err != nil {
		return err
	}
	if err := l.tail().mend(); err != nil || l.tail().end < l.options.SegmentBytes {
		return err
	}
	_, last := l.Bounds()
	return l.startSegment(last)
}

func (l *Log) appendTo(s *segment, entries []*raft.Log) error {
	offsets, end, err := s.write(entries)
	if err == nil {
		err = l.checkFolder()
		// If the folder is put back, these records must not be taken for acknowledged ones.
		s.torn = err != nil
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(s.offsets) == 0 {
		s.first = entries[0].Index
	}
	s.offsets, s.end = append(s.offsets, offsets...), end
	return nil
}

// createSegment makes the file after the tail, which counts only once the control file names it.
func (l *Log) createSegment() (*segment, error) {
	// Check the folder first, because another node's may have replaced it.
	if err := l.checkFolder(); err != nil {
		return nil, err
	}
	s, err := l.openSegment(l.tail().number+1, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	if err := disk.SyncDir(l.dir); err != nil {
		discard(s)
		return nil, err
	}
	return s, nil
}

func (l *Log) startSegment(last uint64) error {
	s, err := l.createSegment()
	if err != nil {
		return err
	}
	if err := l.control.update(func(d *controlData) { d.lastSegment, d.reached = s.number, last }); err != nil {
		_ = s.file.Close() // The file stays, because the control file may name it.
		return err
	}
	s.first = last + 1
	l.publish(append(slices.Clone(l.segments), s))
	return nil
}

func (l *Log) publish(segments []*segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = segments
}

// discard deletes segments that the control file does not name. Open removes any that remain.
func discard(segments ...*segment) {
	for _, s := range segments {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// Compact drops old entries, whole segments at a time. It keeps the segment that holds index, and the
// one before it, so that a follower that is a little behind needs no snapshot.
func (l *Log) Compact(index uint64) error {
	dropped, err := l.detachBefore(index)
	discard(dropped...) // Deleting is slow, so appends do not wait for it.
	return err
}

func (l *Log) detachBefore(index uint64) ([]*segment, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	keep := l.find(index) - 1
	if keep <= 0 {
		return nil, nil
	}
	if err := l.control.update(func(d *controlData) { d.firstSegment = l.segments[keep].number }); err != nil {
		return nil, err
	}
	dropped := l.segments[:keep]
	l.publish(slices.Clone(l.segments[keep:]))
	return dropped, nil
}

// DropFrom removes the entry at index and all after it.
func (l *Log) DropFrom(index uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	i := l.find(index)
	if i < 0 {
		return nil
	}
	s, dropped := l.segments[i], l.segments[i+1:]
	err := l.control.update(func(d *controlData) { d.lastSegment, d.reached = s.number, min(d.reached, index-1) })
	if err != nil {
		return err
	}
	l.mu.Lock()
	kept := index - s.first
	s.end, s.offsets, s.torn = s.offsets[kept], s.offsets[:kept], true
	l.segments = l.segments[:i+1]
	l.mu.Unlock()
	discard(dropped...)
	return s.mend()
}

// Holds reports whether the log has an entry with this index and term.
func (l *Log) Holds(index, term uint64) bool {
	var entry raft.Log
	return l.GetLog(index, &entry) == nil && entry.Term == term
}

// Restart atomically replaces the log with an empty entry that stands for the last one in a snapshot.
func (l *Log) Restart(index, term uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	s, err := l.createSegment()
	if err != nil {
		return err
	}
	if err = l.appendTo(s, []*raft.Log{{Index: index, Term: term, Type: raft.LogNoop}}); err == nil {
		err = l.control.update(func(d *controlData) { d.firstSegment, d.lastSegment, d.reached = s.number, s.number, index })
	}
	if err != nil {
		_ = s.file.Close() // The file stays, because the control file may name it.
		return err
	}
	dropped := l.segments
	l.publish([]*segment{s})
	discard(dropped...)
	return nil
}
