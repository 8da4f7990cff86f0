package raftlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ErrRemoved means that the log's files are no longer where a restart would look for them. Writes to a deleted file go
// on succeeding, so without this check they would be acknowledged and lost.
var ErrRemoved = errors.New("was deleted or moved while in use")

func (s *segment) checkPresent() error {
	named, err := os.Stat(s.absolutePath)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !s.is(named) {
		return fmt.Errorf("%s %w", s.file.Name(), ErrRemoved)
	}
	return nil
}

func (s *segment) is(named fs.FileInfo) bool {
	open, err := s.file.Stat()
	return err != nil || os.SameFile(open, named)
}

// CheckPresent gives an [ErrRemoved], or nil.
func (l *Log) CheckPresent() error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.tail().checkPresent()
}
