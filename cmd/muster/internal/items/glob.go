package items

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/messages"
)

// Glob lists the paths that match pattern, in byte order. A relative pattern starts at dir, which is
// taken literally, and gives paths relative to it. As in a shell, a wildcard does not match a leading
// dot, and ** does not follow symbolic links. No match is an error, as is a folder that cannot be read.
func Glob(dir, pattern string) (*messages.Source, error) {
	if pattern == "" || !doublestar.ValidatePattern(pattern) {
		return nil, fmt.Errorf("%q is not a file pattern; close each [ and {, or put a backslash before it", pattern)
	}
	// The fixed start is kept as typed, since ./ protects a name that starts with a dash.
	base, rest := doublestar.SplitPattern(pattern)
	prefix := strings.TrimSuffix(base, "/") + "/"
	if base == "." && !strings.HasPrefix(pattern, "./") {
		prefix = ""
	}
	root := base
	if !filepath.IsAbs(base) {
		root = filepath.Clean(dir) + "/" + base
	}
	options := []doublestar.GlobOption{doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden()}
	if strings.Contains(rest, "**") {
		options = append(options, doublestar.WithNoFollow())
	}
	var paths []string
	bytes := 0
	err := doublestar.GlobWalk(folder(root), rest, func(path string, _ fs.DirEntry) error {
		if path == "." {
			return nil
		}
		paths = append(paths, prefix+path)
		bytes += len(prefix) + len(path)
		if bytes > standardLimits.bytes {
			return standardLimits.tooLarge("the result")
		}
		if len(paths) > standardLimits.items {
			return standardLimits.tooMany("the result")
		}
		return nil
	}, options...)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot list %q in %s: %w", pattern, dir, err)
	case len(paths) == 0:
		return nil, fmt.Errorf("no file matches %q in %s; check the pattern and the folder", pattern, dir)
	}
	slices.Sort(paths)
	return &messages.Source{Values: slices.Compact(paths)}, nil
}

// A folder is like [os.DirFS], but also opens names that are not UTF-8.
type folder string

func (f folder) Open(name string) (fs.File, error) {
	file, err := os.Open(string(f) + "/" + name)
	return file, absentIfNotFolder(err)
}

// Stat is provided so that the file need not be opened, which would block on a named pipe.
func (f folder) Stat(name string) (fs.FileInfo, error) {
	info, err := os.Stat(string(f) + "/" + name)
	return info, absentIfNotFolder(err)
}

// absentIfNotFolder makes a path through a plain file a failed match, not a failure to read.
func absentIfNotFolder(err error) error {
	if errors.Is(err, syscall.ENOTDIR) {
		return fs.ErrNotExist
	}
	return err
}
