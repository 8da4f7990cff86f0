package raftlog

import "github.com/hashicorp/raft"

// shortage records an append that failed. A smaller append that succeeds does not clear it, because a full disk often
// has room for the few bytes with which a term begins.
type shortage struct {
	bytes int64
	cause error
}

func (l *Log) noteShortage(entries []*raft.Log, cause error) {
	var bytes int64
	for _, e := range entries {
		bytes += recordSize(len(e.Data))
	}
	if earlier := l.shortage.Load(); earlier != nil {
		bytes = max(bytes, earlier.bytes)
	}
	l.shortage.Store(&shortage{max(bytes, zerosAhead), cause})
}

// Err says why a write failed, from before that write returns until [Log.Recover] has found room for it. It never waits.
func (l *Log) Err() error {
	if s := l.shortage.Load(); s != nil {
		return s.cause
	}
	if err := l.control.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Recover tries to set aside the room that the writes which failed would have taken.
func (l *Log) Recover() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	err := l.readyTail()
	if s := l.shortage.Load(); s != nil && err == nil {
		err = l.tail().reserve(s.bytes)
	}
	if err == nil {
		l.shortage.Store(nil)
	}
	return err
}
