package disk

import "syscall"

// unitOf is what a file system's blocks are counted in.
func unitOf(stat *syscall.Statfs_t) uint64 { return uint64(stat.Bsize) }
