package disk

import (
	"os"
	"syscall"
)

// SyncData makes a file's content and size durable. Unlike [os.File.Sync], it does not wait for the
// file system's journal when only the modification time has changed.
func SyncData(f *os.File) error {
	for {
		switch err := syscall.Fdatasync(int(f.Fd())); err {
		case nil:
			return nil
		case syscall.EINTR:
		default:
			return &os.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}
