//go:build !linux

package disk

// HidesLocks reports false, since only Linux is asked how a file system is mounted.
func HidesLocks(string) bool { return false }
