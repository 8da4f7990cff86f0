package procfs

import (
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// The kernel lists processes in the order of their ids, and a process's offset in /proc is its id plus a little more than
// firstOffset. So a listing can start at any id, and costs nothing for the processes before it.
const firstOffset = 256

// canSeek checks that on the calling process, since proc(5) does not promise it.
var canSeek = sync.OnceValue(func() bool {
	self := os.Getpid()
	return slices.Equal(listFrom(firstOffset+int64(self-1), self-1, self), []int{self})
})

// List returns the ids above after, and up to last, that belong to processes. Threads are not listed.
func List(after, last int) []int {
	if canSeek() {
		return listFrom(firstOffset+int64(after), after, last)
	}
	return listFrom(0, after, last)
}

func listFrom(offset int64, after, last int) (ids []int) {
	dir, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(dir) }()
	// If this fails, the listing starts at the beginning.
	_, _ = unix.Seek(dir, offset, unix.SEEK_SET)
	// The buffer is small, because the kernel fills it also with processes beyond the last.
	var buffer [1024]byte
	for {
		n, _ := unix.ReadDirent(dir, buffer[:])
		if n <= 0 {
			return ids
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			id, _ := strconv.Atoi(name)
			if id > last {
				return ids
			}
			if id > after {
				ids = append(ids, id)
			}
		}
	}
}
