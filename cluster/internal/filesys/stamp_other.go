//go:build !linux && !darwin

package filesys

import "io/fs"

func addSystemFields(*Stamp, fs.FileInfo) {}

// HardLinks counts a file's names, where the system tells.
func HardLinks(fs.FileInfo) int64 { return 1 }
