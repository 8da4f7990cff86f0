package disk

import "syscall"

// unitOf is what a file system's blocks are counted in. Bsize is only the best size to write, which FUSE may set far higher.
func unitOf(stat *syscall.Statfs_t) uint64 { return uint64(stat.Frsize) }
