//go:build unix

package machine

import (
	"errors"
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Descriptors gives the process's limit on open files. Go has already raised it as far as the hard limit allows.
func Descriptors() Limit {
	limit := Limit{
		Most:   softLimit(unix.RLIMIT_NOFILE),
		Name:   "the limit on open files",
		Remedy: "raise it with `ulimit -n`, or LimitNOFILE in the systemd unit",
	}
	open, err := os.ReadDir("/dev/fd")
	limit.Used = int64(len(open))
	if errors.Is(err, unix.EMFILE) {
		limit.Used = limit.Most
	}
	return limit
}

// Tasks gives the limit on processes and threads that is nearest to being reached. Only Linux is measured.
func Tasks() Limit {
	if runtime.GOOS != "linux" {
		return Limit{}
	}
	root := os.DirFS("/")
	limit := groupTasks(root)
	// The user's limit does not bind root.
	if most := softLimit(unix.RLIMIT_NPROC); most > 0 && os.Getuid() != 0 {
		limit = tighter(limit, userTasks(root, os.Getuid(), most))
	}
	return limit
}

// softLimit gives zero for a resource that is not limited.
func softLimit(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil || limit.Cur > math.MaxInt32 {
		return 0
	}
	return int64(limit.Cur)
}
