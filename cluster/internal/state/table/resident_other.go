//go:build !linux

package table

// unmapPages leaves it to the system to take back the pages when it needs them.
func unmapPages(_, _ uintptr) {}
