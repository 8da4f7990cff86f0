package files

import (
	"io/fs"
	"time"
)

// Stamp is what a file's metadata says of it. Where the system keeps the time of a file's last change, two stamps are equal
// only if nothing was done to the file between them, provided that the first had [Stamp.Settled].
type Stamp struct{ stamp stamp }

// StampOf gives a file's stamp, and says whether the file has further names by hard links.
func StampOf(info fs.FileInfo) (_ Stamp, linked bool) {
	return Stamp{stampOf(info)}, hardLinks(info) > 1
}

// Settled is the time after which any write gives the file another stamp.
func (s Stamp) Settled() time.Time { return s.stamp.trustedFrom() }

// WrittenSince reports whether the file was written to or replaced. A new mode or a new name does not count.
func (s Stamp) WrittenSince(before Stamp) bool {
	s.stamp.changed = before.stamp.changed
	return s != before
}
