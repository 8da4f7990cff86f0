package files

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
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
			path = target(disk, path)
		}
		path = filepath.Join(path, part)
	}
	return path
}

func (j *Job) locate(name string) string { return Locate(j.disk, j.cwd, name) }

// target gives the path itself, or where it leads if its last part is a link.
func target(disk Disk, path string) string {
	text, err := disk.Readlink(path)
	if err != nil {
		return path
	}
	// Links that go round in a circle fail here.
	if _, err := disk.Stat(path); err != nil {
		return path
	}
	return target(disk, Locate(disk, filepath.Dir(path), text))
}

// withoutLinks spells a path so that no part of it is a link.
func withoutLinks(disk Disk, path string) string {
	path = target(disk, path)
	if folder := filepath.Dir(path); folder != path {
		return filepath.Join(withoutLinks(disk, folder), filepath.Base(path))
	}
	return path
}

// checkAliases refuses an output that is or holds an input by way of a link, which the leader cannot see. It looks only
// at outputs that Muster did not make, so an ordinary run does not pay for it.
func (j *Job) checkAliases() error {
	for _, o := range j.outputs {
		if o.found == nil || o.record != nil {
			continue
		}
		place := filepath.Join(withoutLinks(j.disk, filepath.Dir(o.path)), filepath.Base(o.path))
		for _, in := range j.inputs.list {
			if _, inside := within(place, withoutLinks(j.disk, in.path)); inside {
				return fmt.Errorf("by way of a link, its output %s is or holds its input %s; write the result to another path", o.name, in.name)
			}
		}
	}
	return nil
}
