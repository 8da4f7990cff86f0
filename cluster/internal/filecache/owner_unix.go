//go:build unix

package filecache

import (
	"os"
	"syscall"
)

// isOwnFolder is false for a link, and for what another user has put in a place that all may write to.
func isOwnFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
