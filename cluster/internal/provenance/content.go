package provenance

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/cluster/internal/filesys"
)

// Content is what was found at a path: a file, a link, or a folder with all that is in it.
type Content struct {
	Hash Digest
	// Writes differs after a file has been written to, even if it was given its old bytes back.
	Writes int64
	// Touches differs after anything has been done to a file, and Attributes if that was to its mode or its hard links.
	Touches, Attributes int64
	// Changed is the time of the latest change, in nanoseconds of the file system's clock.
	Changed int64
	Folder  bool
	// Links says that the walk came upon a symbolic link.
	Links bool
	// Entries counts what lies directly in a folder.
	Entries int
}

// Walk reads the content at paths.
type Walk struct {
	Project
	Context context.Context
	// Follow says that a link stands for what it leads to, as it does for a job that reads it. Otherwise it stands for its
	// own text.
	Follow bool
	// Skip, if set, leaves entries of folders out.
	Skip func(path string) bool
	// Check, if set, is given what lies in folders, and ends the walk with an error.
	Check func(path string, found Content) error
	// OnlyTimes leaves the hashes of files out, and reads none.
	OnlyTimes bool
	// above holds the folders on the way down, to notice a link that leads back to one.
	above []fs.FileInfo
}

// At gives the content at a path.
func (w Walk) At(path string) (Content, error) {
	if w.Context.Err() != nil {
		return Content{}, context.Cause(w.Context)
	}
	info, err := w.Disk.Lstat(path)
	if err != nil {
		return Content{}, err
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return w.of(path, info)
	}
	found, err := w.link(path, info)
	found.Links = true
	return found, err
}

func (w Walk) link(path string, info fs.FileInfo) (Content, error) {
	if w.Follow {
		target, err := w.Disk.Stat(path)
		if err != nil && len(w.above) == 0 {
			return Content{}, err
		}
		// A broken or circular link in a folder is only text.
		if err == nil && !slices.ContainsFunc(w.above, func(folder fs.FileInfo) bool { return os.SameFile(folder, target) }) {
			return w.of(path, target)
		}
	}
	text, err := w.Disk.Readlink(path)
	return Content{Hash: HashOf("link", text), Changed: filesys.StampOf(info).Changed}, err
}

func (w Walk) of(path string, info fs.FileInfo) (found Content, err error) {
	s := filesys.StampOf(info)
	found.Changed = s.Changed
	switch {
	case info.IsDir():
		return w.folder(path, info)
	case !info.Mode().IsRegular():
		// Reading a pipe or a device could take for ever, and would take its bytes from the job.
		found.Hash = HashOf("special", info.Mode().Type().String())
	case !w.OnlyTimes:
		found.Writes = s.Modified + int64(s.Inode)
		found.Touches = s.Changed
		found.Attributes = int64(info.Mode())<<32 + filesys.HardLinks(info)
		found.Hash, err = w.HashFile(w.Context, path, info)
	}
	return found, err
}

func (w Walk) folder(path string, info fs.FileInfo) (Content, error) {
	entries, err := w.Disk.ReadDir(path)
	if err != nil {
		return Content{}, err
	}
	found := Content{Folder: true, Changed: filesys.StampOf(info).Changed, Entries: len(entries)}
	w.above = append(slices.Clip(w.above), info)
	sum := NewHasher("folder")
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if w.Skip != nil && w.Skip(child) {
			continue
		}
		inner, err := w.At(child)
		if err == nil && w.Check != nil {
			err = w.Check(child, inner)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return Content{}, err
		}
		sum.Add(entry.Name(), string(inner.Hash[:]))
		found.Writes += inner.Writes
		found.Touches += inner.Touches
		found.Attributes += inner.Attributes
		found.Changed = max(found.Changed, inner.Changed)
		found.Links = found.Links || inner.Links
	}
	found.Hash = sum.Digest()
	return found, nil
}
