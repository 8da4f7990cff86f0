package filesys

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Locate gives the clean and absolute path of what a process in folder opens by a name. A ".." leads to the folder above
// a link's target, and not back to where the link lies, except on Windows. Other links stay as they are spelled.
func Locate(disk Disk, folder, name string) string {
	if !strings.Contains(name, "..") || runtime.GOOS == "windows" {
		if filepath.IsAbs(name) {
			return filepath.Clean(name)
		}
		return filepath.Join(folder, name)
	}
	path := folder
	if filepath.IsAbs(name) {
		path = "/"
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			path = Target(disk, path)
		}
		path = filepath.Join(path, part)
	}
	return path
}

// Target gives the path itself, or where it leads if its last part is a link.
func Target(disk Disk, path string) string {
	text, err := disk.Readlink(path)
	if err != nil {
		return path
	}
	// Links that go round in a circle fail here.
	if _, err := disk.Stat(path); err != nil {
		return path
	}
	return Target(disk, Locate(disk, filepath.Dir(path), text))
}

// WithoutLinks spells a path so that no part of it is a link.
func WithoutLinks(disk Disk, path string) string {
	path = Target(disk, path)
	if folder := filepath.Dir(path); folder != path {
		return filepath.Join(WithoutLinks(disk, folder), filepath.Base(path))
	}
	return path
}

// IsAbsent reports whether an error says that nothing is at a path.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Absolute gives the absolute path of a folder. An empty name stands for the current one.
func Absolute(folder string) (string, error) { return filepath.Abs(cmp.Or(folder, ".")) }

// Within gives a path relative to a folder, if it is that folder or lies in it. Both must be clean.
func Within(folder, path string) (string, bool) {
	if path == folder {
		return ".", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(folder, string(filepath.Separator))+string(filepath.Separator))
}

// IsAbsolute also holds on Windows for a path that starts with a slash, as one from another system's submitter does.
func IsAbsolute(typed string) bool { return path.IsAbs(typed) || filepath.IsAbs(typed) }
