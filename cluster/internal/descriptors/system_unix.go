//go:build unix

package descriptors

import (
	"math"
	"net"
	"syscall"
)

// limit is read each time, since it can be changed while the process runs.
func limit() int {
	var limits syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limits) != nil {
		return math.MaxInt32
	}
	return int(min(limits.Cur, math.MaxInt32))
}

func numberOf(conn net.Conn) (number int, known bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	err = raw.Control(func(descriptor uintptr) { number = int(descriptor) })
	return number, err == nil
}
