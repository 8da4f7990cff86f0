//go:build !linux && !darwin

package files

import "io/fs"

func addSystemFields(*stamp, fs.FileInfo) {}
