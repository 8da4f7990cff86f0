//go:build unix

package process

import "golang.org/x/sys/unix"

// Touch sets a file's times to the present. It names no time, so that the file system's own clock gives it.
func Touch(path string) error { return unix.Utimes(path, nil) }
