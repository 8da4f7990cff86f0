//go:build linux || darwin

package disk

import (
	"os"
	"syscall"
)

// SpaceOf measures the file system that holds path, if it can.
func SpaceOf(path string) (space Space, known bool) {
	var stat syscall.Statfs_t
	if syscall.Statfs(path, &stat) != nil {
		return Space{}, false
	}
	return spaceIn(&stat)
}

func spaceIn(stat *syscall.Statfs_t) (space Space, known bool) {
	free := stat.Bavail
	if os.Geteuid() == 0 {
		free = stat.Bfree
	}
	block := unitOf(stat)
	space = Space{Free: int64(free * block), Total: int64(stat.Blocks * block), FreeFiles: int64(stat.Ffree), TotalFiles: int64(stat.Files)}
	space.Reserved = int64((free - stat.Bavail) * block)
	// Some file systems have no size, and give zero or the largest number.
	return space, space.Total > 0 && space.Free >= 0
}
