//go:build linux || darwin

package filesys

import (
	"io/fs"
	"syscall"
)

// HardLinks counts a file's names, where the system tells.
func HardLinks(info fs.FileInfo) int64 {
	if stat, is := info.Sys().(*syscall.Stat_t); is {
		return int64(stat.Nlink)
	}
	return 1
}
