package table

import (
	"os"
	"sync/atomic"
	"time"
)

const (
	// checkLife is how long a check holds for a file that has not been written. Bytes may also rot in place.
	checkLife = 10 * time.Minute
	// settled is how old a file's time must be to be trusted. A file system's clock is coarse, so a file that was written
	// just now could be written again and keep its time.
	settled = 2 * time.Second
)

// check is the finding that a file was whole.
type check struct {
	file    os.FileInfo
	at      time.Time
	applied uint64
}

// lastCheck spares a process that opens one directory again and again, as the dashboard does, from reading all of it each time.
var lastCheck atomic.Pointer[check]

// checkForReading is [checkFile], unless this process has lately checked the file as it is. A table that may write must
// not rely on it.
func checkForReading(path string) (applied uint64, err error) {
	now := time.Now()
	file, err := os.Stat(path)
	if err != nil {
		return checkFile(path)
	}
	if last := lastCheck.Load(); last != nil && now.Sub(last.at) < checkLife && isUnchanged(last.file, file) {
		return last.applied, nil
	}
	applied, err = checkFile(path)
	if err == nil && now.Sub(file.ModTime()) > settled {
		lastCheck.Store(&check{file, now, applied})
	}
	return applied, err
}

func isUnchanged(before, now os.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
