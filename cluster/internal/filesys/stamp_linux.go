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
