package files

import (
	"io/fs"
	"syscall"
)

func addSystemFields(s *stamp, info fs.FileInfo) {
	if stat, is := info.Sys().(*syscall.Stat_t); is {
		s.inode = stat.Ino
		s.changed = stat.Ctim.Nano()
	}
}

func hardLinks(info fs.FileInfo) int64 {
	if stat, is := info.Sys().(*syscall.Stat_t); is {
		return int64(stat.Nlink)
	}
	return 1
}
