package disk

import (
	"fmt"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// HidesLocks reports whether path is on a network file system that is mounted so that machines do not see each other's locks.
// It reports false where it cannot tell.
func HidesLocks(path string) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return false
	}
	mounts, _ := procfs.GetMounts()
	number := uint64(stat.Dev) //nolint:unconvert // It has 32 bits on some architectures.
	device := fmt.Sprintf("%d:%d", unix.Major(number), unix.Minor(number))
	for _, mount := range mounts {
		if mount.MajorMinorVer == device {
			return keepsLocksLocal(mount.SuperOptions)
		}
	}
	return false
}

// keepsLocksLocal knows the mount options of NFS and of Lustre. With local_lock=posix, flock still reaches the server.
func keepsLocksLocal(options map[string]string) bool {
	_, noLock := options["nolock"]
	_, localFlock := options["localflock"]
	return noLock || localFlock || options["local_lock"] == "all" || options["local_lock"] == "flock"
}
