package raftlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrRemoved means that the log's files are no longer where a restart would look for them. Writes to a deleted file go
// on succeeding, so without this check they would be acknowledged and lost.
var ErrRemoved = errors.New("was deleted or moved while in use")

// CheckPresent gives an [ErrRemoved], or nil.
func (l *Log) CheckPresent() error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.checkNamed(l.tail().file)
}

// checkFolder is the check that every append makes. It examines the control file instead of the segment, because on
// Linux a stat of the segment makes its next write record a finer timestamp, which slows a small commit by a tenth.
func (l *Log) checkFolder() error { return l.checkNamed(l.control.file) }

func (l *Log) checkNamed(file *os.File) error {
	named, err := os.Stat(filepath.Join(l.absoluteDir, filepath.Base(file.Name())))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !isSame(file, named) {
		return fmt.Errorf("%s %w", file.Name(), ErrRemoved)
	}
	return nil
}

func isSame(file *os.File, named fs.FileInfo) bool {
	open, err := file.Stat()
	return err != nil || os.SameFile(open, named)
}
