package table

import "golang.org/x/sys/unix"

// unmapPages is only advice, so its failure is ignored. The map is shared and read-only, so nothing is lost.
func unmapPages(address, size uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, address, size, unix.MADV_DONTNEED)
}
