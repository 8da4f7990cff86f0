package procfs

import (
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Available reports false if /proc is missing, or belongs to another namespace and so has the wrong ids.
func Available() bool { return available() }

var available = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

// ReadHead reads the start of a /proc file, in fewer system calls than package os. It returns nothing on failure.
func ReadHead(path string, buffer []byte) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	n, _ := unix.Read(fd, buffer)
	_ = unix.Close(fd)
	return buffer[:max(n, 0)]
}

// Read is [ReadHead] for one of a process's files.
func Read(pid int, name string, buffer []byte) []byte {
	return ReadHead("/proc/"+strconv.Itoa(pid)+"/"+name, buffer)
}
