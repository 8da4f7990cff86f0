//go:build !linux && !darwin

package files

import "io/fs"

func addSystemFields(*stamp, fs.FileInfo) {}

func hardLinks(fs.FileInfo) int64 { return 1 }
