package filesys

import (
	"io/fs"
	"path/filepath"

	"github.com/bmatcuk/doublestar/v4"
)

// Glob gives the names in a folder that match a pattern.
func Glob(disk Disk, folder, pattern string) ([]string, error) {
	return doublestar.Glob(subtree{disk, folder}, pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow(), doublestar.WithNoHidden())
}

// subtree is a folder of a Disk as doublestar wants it.
type subtree struct {
	disk Disk
	root string
}

func (s subtree) Open(name string) (fs.File, error) { return s.disk.Open(filepath.Join(s.root, name)) }

func (s subtree) Stat(name string) (fs.FileInfo, error) {
	return s.disk.Stat(filepath.Join(s.root, name))
}

func (s subtree) ReadDir(name string) ([]fs.DirEntry, error) {
	return s.disk.ReadDir(filepath.Join(s.root, name))
}
