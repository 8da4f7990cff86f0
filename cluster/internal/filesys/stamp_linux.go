package filesys

import (
	"io/fs"
	"syscall"
)

func addSystemFields(s *Stamp, info fs.FileInfo) {
	if stat, is := info.Sys().(*syscall.Stat_t); is {
		s.Inode = stat.Ino
		s.Changed = stat.Ctim.Nano()
	}
}

// HardLinks counts a file's names, where the system tells.
func HardLinks(info fs.FileInfo) int64 {
	if stat, is := info.Sys().(*syscall.Stat_t); is {
		return int64(stat.Nlink)
	}
	return 1
}
