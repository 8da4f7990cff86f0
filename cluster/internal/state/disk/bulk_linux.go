package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// StartWriting has part of a file written out in the background. A large file then leaves little for its sync to do, and
// so does not hold up the syncs of others.
func StartWriting(f *os.File, offset, size int64) {
	// This is only a hint. The sync reports what could not be written.
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

// SyncFileSystem makes all that was written to the file system of f durable, and reports the writes that have failed since f
// was opened. It gives [errors.ErrUnsupported] where that cannot be relied on, as with FUSE.
func SyncFileSystem(f *os.File) error {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(f.Fd()), &stat); err != nil {
		return errors.ErrUnsupported
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
	}
	return errors.ErrUnsupported
}
