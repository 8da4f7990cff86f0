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
