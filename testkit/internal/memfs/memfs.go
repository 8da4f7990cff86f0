// Package memfs is a file system in memory, with files and folders and no links, whose times come from a given clock.
package memfs

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// FS implements files.Disk. It is not safe for concurrent use.
type FS struct {
	now  func() time.Time
	root *node
}

// node is a file, or a folder if children is not nil.
type node struct {
	data     []byte
	children map[string]*node
	modified time.Time
}

// New makes a file system that has only its root.
func New(now func() time.Time) *FS { return &FS{now, &node{children: map[string]*node{}}} }

func (f *FS) Now() time.Time { return f.now() }

// parts splits a path into its names. On Windows a worker makes its paths absolute with a volume and backslashes.
func parts(name string) []string {
	name = filepath.ToSlash(name[len(filepath.VolumeName(name)):])
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

func (f *FS) find(name string) (*node, error) { return f.descend(name, parts(name)) }

func (f *FS) descend(name string, names []string) (*node, error) {
	at := f.root
	for _, next := range names {
		if at.children == nil {
			return nil, failure(name, syscall.ENOTDIR)
		}
		at = at.children[next]
		if at == nil {
			return nil, failure(name, fs.ErrNotExist)
		}
	}
	return at, nil
}

func failure(name string, cause error) error { return &fs.PathError{Op: "use", Path: name, Err: cause} }

// parent gives the folder that holds a path, and the path's name in it.
func (f *FS) parent(name string) (*node, string, error) {
	names := parts(name)
	if len(names) == 0 {
		return nil, "", failure(name, fs.ErrInvalid)
	}
	last := len(names) - 1
	folder, err := f.descend(name, names[:last])
	if err == nil && folder.children == nil {
		err = failure(name, syscall.ENOTDIR)
	}
	return folder, names[last], err
}

// link puts a node in a folder or, if it is nil, takes the name out.
func (f *FS) link(folder *node, base string, child *node) {
	folder.modified = f.now()
	if child == nil {
		delete(folder.children, base)
	} else {
		folder.children[base] = child
	}
}

func (f *FS) Stat(name string) (fs.FileInfo, error) {
	n, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return info{filepath.Base(name), *n}, nil
}

func (f *FS) Lstat(name string) (fs.FileInfo, error) { return f.Stat(name) }
func (f *FS) Readlink(name string) (string, error)   { return "", failure(name, fs.ErrInvalid) }

func (f *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := f.find(name)
	if err != nil {
		return nil, err
	}
	var entries []fs.DirEntry
	for _, base := range slices.Sorted(maps.Keys(n.children)) {
		entries = append(entries, fs.FileInfoToDirEntry(info{base, *n.children[base]}))
	}
	return entries, nil
}

func (f *FS) ReadFile(name string) ([]byte, error) {
	n, err := f.find(name)
	if err != nil {
		return nil, err
	}
	if n.children != nil {
		return nil, failure(name, syscall.EISDIR)
	}
	return slices.Clone(n.data), nil
}

// Peek gives a file's content without copying it, so the caller must not change it.
func (f *FS) Peek(name string) (data []byte, isFile bool) {
	n, err := f.find(name)
	if err != nil {
		return nil, false
	}
	return n.data, n.children == nil
}

func (f *FS) Open(name string) (fs.File, error) {
	n, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return file{bytes.NewReader(n.data), info{filepath.Base(name), *n}}, nil
}

// WriteFile makes or replaces a file in a folder that exists.
func (f *FS) WriteFile(name string, data []byte) error {
	folder, base, err := f.parent(name)
	if err != nil {
		return err
	}
	n := folder.children[base]
	switch {
	case n == nil:
		f.link(folder, base, &node{data: data, modified: f.now()})
	case n.children != nil:
		return failure(name, syscall.EISDIR)
	default:
		n.data = data
		n.modified = f.now()
	}
	return nil
}

// Hold is like opening a file that exists. The call that it gives replaces the content, even if the file has been moved or
// removed by then.
func (f *FS) Hold(name string) (replace func(data []byte)) {
	n, _ := f.find(name)
	return func(data []byte) {
		n.data = data
		n.modified = f.now()
	}
}

func (f *FS) Append(name string, data []byte) error {
	earlier, _ := f.ReadFile(name)
	return f.WriteFile(name, append(earlier, data...))
}

func (f *FS) Touch(name string) error {
	n, err := f.find(name)
	if err == nil {
		n.modified = f.now()
	}
	return err
}

func (f *FS) MkdirAll(name string) error {
	at := f.root
	for _, next := range parts(name) {
		if at.children[next] == nil {
			f.link(at, next, &node{children: map[string]*node{}, modified: f.now()})
		}
		at = at.children[next]
		if at.children == nil {
			return failure(name, syscall.ENOTDIR)
		}
	}
	return nil
}

func (f *FS) Rename(from, to string) error {
	n, err := f.find(from)
	if err != nil {
		return err
	}
	folder, base, err := f.parent(to)
	if err != nil {
		return err
	}
	if err := f.RemoveAll(from); err != nil {
		return err
	}
	f.link(folder, base, n)
	return nil
}

func (f *FS) RemoveAll(name string) error {
	if folder, base, err := f.parent(name); err == nil && folder.children[base] != nil {
		f.link(folder, base, nil)
	}
	return nil
}

type info struct {
	name string
	node node
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return int64(len(i.node.data)) }
func (i info) ModTime() time.Time { return i.node.modified }
func (i info) IsDir() bool        { return i.node.children != nil }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | fs.ModePerm
	}
	return fs.ModePerm
}

type file struct {
	*bytes.Reader
	info info
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (file) Close() error                 { return nil }
