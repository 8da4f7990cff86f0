package staging

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// maxNamed is how many of the files that a job has left are named.
const maxNamed = 3

// dropped gives notices of what a job has written that is not among its outputs.
func (f *folder) dropped(a *wire.Assignment, inputs []*messages.StagedFile) (notices []string) {
	if name := f.changedInput(); name != "" {
		notices = append(notices, fmt.Sprintf(
			"a job of step %q changed its input %s, and the change was dropped; to keep it, have the job write an output", a.Step, name))
	}
	if f.searched {
		return notices
	}
	f.searched = true
	s := search{folder: f, expected: make(map[string]bool, len(inputs))}
	for _, file := range inputs {
		s.expected[f.locate(file.Path)] = !wire.IsFolder(file.Path)
	}
	for _, name := range a.Files.GetOutputs() {
		s.expected[filepath.Join(f.path, a.Cwd, name)] = true
	}
	s.lookIn(f.path)
	if len(s.found) == 0 {
		return notices
	}
	slices.Sort(s.found)
	names := strings.Join(s.found[:min(len(s.found), maxNamed)], ", ")
	if len(s.found) > maxNamed {
		names += " and more"
	}
	return append(notices, fmt.Sprintf("dropped %s, which a job of step %q left; to keep a file, declare it as an output", names, a.Step))
}

func (f *folder) changedInput() string {
	for _, file := range f.copies {
		// To remove an input, as gzip does, loses nothing.
		info, err := os.Lstat(f.locate(file.Name))
		if err != nil {
			continue
		}
		if stamp := filesys.StampOf(info); stamp.WrittenSince(file.Stamp) {
			return file.Name
		}
	}
	return ""
}

// search finds a few things in a job's folder that are neither inputs nor outputs. It enters only the folders that the job was
// given, so its work is bounded by the inputs however much the job has left.
type search struct {
	*folder
	expected map[string]bool
	found    []string
}

func (s *search) lookIn(path string) {
	const batch = 256
	folder, err := os.Open(path)
	if err != nil {
		return
	}
	defer func() { _ = folder.Close() }()
	for err == nil && len(s.found) <= maxNamed {
		var entries []os.DirEntry
		entries, err = folder.ReadDir(batch)
		for _, entry := range entries {
			s.lookAt(filepath.Join(path, entry.Name()), entry.IsDir())
		}
	}
}

func (s *search) lookAt(path string, isDir bool) {
	name := filepath.ToSlash(path[len(s.path)+1:])
	switch {
	case s.expected[path]:
	case !isDir:
		s.found = append(s.found, name)
	case s.made[path]:
		s.lookIn(path)
	default:
		s.found = append(s.found, name+"/")
	}
}
