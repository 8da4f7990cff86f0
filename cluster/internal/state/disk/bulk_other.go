//go:build !linux

package disk

import (
	"errors"
	"os"
)

// StartWriting does nothing on this system.
func StartWriting(*os.File, int64, int64) {}

// SyncFileSystem gives [errors.ErrUnsupported] on this system.
func SyncFileSystem(*os.File) error { return errors.ErrUnsupported }
