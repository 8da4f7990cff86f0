// Package staging decides what a staged job is given, whether it can be reused, and whether what it made may be accepted.
// It knows files only by their paths and hashes, and every answer follows from one view of the store.
//
// Unless a comment says otherwise, a path here is located: it is clean, starts at the workflow's folder, and has no slash
// at its end. The folder itself is ".".
//
// A reuse key carries its own explanation. OpenJob is a read, so the leader keeps nothing of it. The key that it gives the
// worker holds a few bytes for each input beside the digest, and comes back with the success. The next job with the same
// outputs compares itself with those to say why it runs. The user is mixed in on the leader, so no key from a worker reaches
// another user's records.
package staging

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A listing is files in the order of their paths. It is shared, and never changes.
type listing []*messages.StagedFile

// Sorted gives files in the order of their paths, without changing the list.
func Sorted(files []*messages.StagedFile) []*messages.StagedFile {
	if slices.IsSortedFunc(files, wire.ByPath) {
		return files
	}
	return slices.SortedFunc(slices.Values(files), wire.ByPath)
}

// withPrefix gives the part of a sorted list whose keys start with a text.
func withPrefix[T any](list []T, key func(T) string, prefix string) []T {
	list = list[sort.Search(len(list), func(i int) bool { return key(list[i]) >= prefix }):]
	return list[:sort.Search(len(list), func(i int) bool { return !strings.HasPrefix(key(list[i]), prefix) })]
}

func (l listing) withPrefix(prefix string) listing {
	return withPrefix(l, (*messages.StagedFile).GetPath, prefix)
}

// asFolder gives what the paths in a folder start with.
func asFolder(located string) string {
	if located == "." {
		return ""
	}
	return located + "/"
}

// file finds the file or link at a path, or gives nil.
func (l listing) file(located string) *messages.StagedFile {
	at := sort.Search(len(l), func(i int) bool { return l[i].Path >= located })
	if at == len(l) || l[at].Path != located {
		return nil
	}
	return l[at]
}

// at gives the file at a path, or all that is in the folder there.
func (l listing) at(located string) listing {
	if file := l.file(located); file != nil {
		return listing{file}
	}
	return l.withPrefix(asFolder(located))
}

// above finds a file or link in the place of one of a path's folders, or gives nil.
func (l listing) above(name string) *messages.StagedFile {
	for folder := jobfiles.Folder(name); folder != ""; folder = jobfiles.Folder(folder) {
		if file := l.file(folder); file != nil {
			return file
		}
	}
	return nil
}

// checkTree refuses entries that no folder could hold together.
func (l listing) checkTree() error {
	checked := ""
	for i, file := range l {
		if i > 0 && l[i-1].Path == file.Path {
			return fmt.Errorf("%.256q is listed twice", file.Path)
		}
		if folder := jobfiles.Folder(file.Path); folder != checked {
			checked = folder
			if holder := l.above(file.Path); holder != nil {
				return fmt.Errorf("%.256q lies under %.256q, which is a file or a link", file.Path, holder.Path)
			}
		}
	}
	return nil
}

// weight is about how many bytes of memory the listing takes.
func (l listing) weight() (bytes int) {
	const entry = 160
	for _, file := range l {
		bytes += entry + len(file.Path) + len(file.Link)
	}
	return bytes
}
