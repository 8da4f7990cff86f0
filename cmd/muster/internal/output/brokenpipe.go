package output

import (
	"errors"
	"runtime"
	"syscall"
)

// These are the errors that Windows returns in place of EPIPE.
const (
	errorBrokenPipe syscall.Errno = 109
	errorNoData     syscall.Errno = 232
)

// ReaderLeft reports whether a write failed because the other end of a pipe was closed.
func ReaderLeft(err error) bool {
	if runtime.GOOS == "windows" {
		return errors.Is(err, errorBrokenPipe) || errors.Is(err, errorNoData)
	}
	return errors.Is(err, syscall.EPIPE)
}
