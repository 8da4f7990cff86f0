package disktest

import (
	"os"
	"sync/atomic"
	"syscall"
)

// Condition is how a [Drive] behaves.
type Condition int32

const (
	// Sound is a disk that works.
	Sound Condition = iota
	// Full lets a file be overwritten or shortened, but not grow.
	Full
	// Unwritable fails every write. Files can still be shortened, as under a limit on their size.
	Unwritable
	// Unsyncable takes every write, and then fails to make it durable.
	Unsyncable
)

// Drive is a disk that fails on demand. It never really syncs, so it suits only tests in which the machine stays up.
// The zero value is sound.
type Drive struct{ condition atomic.Int32 }

// Set takes effect from the next write.
func (d *Drive) Set(condition Condition) { d.condition.Store(int32(condition)) }

func (d *Drive) is(condition Condition) bool { return d.condition.Load() == int32(condition) }

func noSpace(op, path string) error { return &os.PathError{Op: op, Path: path, Err: syscall.ENOSPC} }

// WriteAt on a full disk writes the part that fits, as the system does.
func (d *Drive) WriteAt(f *os.File, data []byte, offset int64) (int, error) {
	if d.is(Unwritable) {
		return 0, noSpace("write", f.Name())
	}
	if !d.is(Full) {
		return f.WriteAt(data, offset)
	}
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	fits := min(int64(len(data)), max(0, info.Size()-offset))
	written, err := f.WriteAt(data[:fits], offset)
	if err == nil && written < len(data) {
		err = noSpace("write", f.Name())
	}
	return written, err
}

// Sync fails only on an unsyncable disk.
func (d *Drive) Sync(f *os.File) error {
	if d.is(Unsyncable) {
		return noSpace("sync", f.Name())
	}
	return nil
}

// Delegate fails unless the disk is sound.
func (d *Drive) Delegate(path string, write func() error) error {
	if !d.is(Sound) {
		return noSpace("write", path)
	}
	return write()
}
