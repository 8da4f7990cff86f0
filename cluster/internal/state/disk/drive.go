package disk

import "os"

// Drive is what a running store writes through, so that a test can put a disk that fails in place of the real one.
type Drive interface {
	WriteAt(f *os.File, data []byte, offset int64) (int, error)
	// Sync does what [SyncData] does.
	Sync(f *os.File) error
	// Delegate calls write, in which a library changes the file at path by its own means.
	Delegate(path string, write func() error) error
}

// Real is the machine's own disk.
type Real struct{}

// WriteAt implements [Drive].
func (Real) WriteAt(f *os.File, data []byte, offset int64) (int, error) {
	return f.WriteAt(data, offset)
}

// Sync implements [Drive].
func (Real) Sync(f *os.File) error { return SyncData(f) }

// Delegate implements [Drive].
func (Real) Delegate(_ string, write func() error) error { return write() }
