package filesys

import (
	"io/fs"
	"time"
)

// Stamp is what a file's metadata says of its content. Where the system keeps the time of a file's last change, two stamps
// are equal only if nothing was done to the file between them, provided that the first had [Stamp.Settled].
type Stamp struct {
	Size              int64
	Inode             uint64
	Modified, Changed int64
}

// StampOf takes the time of modification for that of the last change where the system does not give both.
func StampOf(info fs.FileInfo) Stamp {
	s := Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	s.Changed = s.Modified
	addSystemFields(&s, info)
	return s
}

// Tick bounds how long a file's times may stay the same while it is written to. A time with no fraction of a second shows a
// file system that keeps none.
func (s Stamp) Tick() time.Duration {
	if s.Changed%int64(time.Second) == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

// Settled is the time after which any write gives the file another stamp.
func (s Stamp) Settled() time.Time { return time.Unix(0, s.Changed).Add(s.Tick()) }

// WrittenSince reports whether the file was written to or replaced. A new mode or a new name moves the time of the last
// change, and does not count.
func (s Stamp) WrittenSince(before Stamp) bool {
	s.Changed = before.Changed
	return s != before
}

// IsExecutable reports whether a file's owner may run it.
func IsExecutable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 }
