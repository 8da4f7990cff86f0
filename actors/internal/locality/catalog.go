package locality

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/muster/muster/messages"
)

const (
	// maxPaths is the most large files of one workflow that are remembered. The latest stay.
	maxPaths = 1 << 16
	// maxInputs is how many of a job's files count, which are the largest.
	maxInputs = 16
	// maxInFolder is how many files of one folder are looked at for a job.
	maxInFolder = 256
)

// Submitter stands in place of a step's number for the files that were sent with a workflow.
const Submitter = -1

// Catalog holds the large files of one workflow by their paths. The zero value is empty.
//
// It spares the Workflow from working out all of a job's inputs, which may be a million, and it has a job's outputs before they
// are committed, which is when the jobs that follow it are placed.
type Catalog struct {
	byPath btree.Map[string, entry]
	// byAge holds the paths, the oldest first.
	byAge []string
	// byStep holds the largest outputs of each step.
	byStep map[int][]File
}

type entry struct {
	File
	maker int
}

// Add notes a file that a step has made, and reports whether it is large. If not, it does nothing.
func (c *Catalog) Add(maker int, staged *messages.StagedFile) (file File, large bool) {
	if staged.Size < messages.LargeFile {
		return File{}, false
	}
	file = File{ID: IDOf(staged.Hash), Size: staged.Size}
	if _, replaced := c.byPath.Set(staged.Path, entry{file, maker}); !replaced {
		c.byAge = append(c.byAge, staged.Path)
	}
	if len(c.byAge) > maxPaths {
		c.byPath.Delete(c.byAge[0])
		c.byAge = c.byAge[1:]
	}
	if c.byStep == nil {
		c.byStep = map[int][]File{}
	}
	c.byStep[maker] = withFile(c.byStep[maker], file)
	return file, true
}

// Empty reports whether the workflow has no large file.
func (c *Catalog) Empty() bool { return c.byPath.Len() == 0 }

// Reading is what a job reads. Its paths are clean, and relative to the workflow's folder.
type Reading struct {
	// Named holds the words of its command. Declared holds files and folders.
	Named, Declared []string
	// After lists the steps whose outputs it is given, all of them unless it names some.
	After []int
}

// Inputs gives the largest files that a job reads, the largest first.
func (c *Catalog) Inputs(reading Reading) (files []File) {
	var makers []int
	add := func(found entry) {
		files = withFile(files, found.File)
		if !slices.Contains(makers, found.maker) {
			makers = append(makers, found.maker)
		}
	}
	for _, path := range slices.Concat(reading.Named, reading.Declared) {
		if found, exists := c.byPath.Get(path); exists {
			add(found)
		}
	}
	for _, folder := range reading.Declared {
		c.eachIn(folder, add)
	}
	for _, step := range reading.After {
		if slices.Contains(makers, step) {
			continue
		}
		for _, file := range c.byStep[step] {
			files = withFile(files, file)
		}
	}
	return files
}

func (c *Catalog) eachIn(folder string, visit func(entry)) {
	prefix := folder + "/"
	if folder == "." {
		prefix = ""
	}
	left := maxInFolder
	c.byPath.Ascend(prefix, func(path string, found entry) bool {
		if !strings.HasPrefix(path, prefix) {
			return false
		}
		visit(found)
		left--
		return left > 0
	})
}

// withFile adds to a list that has each content once and the largest first, and keeps it to maxInputs.
func withFile(files []File, file File) []File {
	at, listed := slices.BinarySearchFunc(files, file, func(a, b File) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.ID, b.ID))
	})
	if listed || at == maxInputs {
		return files
	}
	return slices.Insert(files[:min(len(files), maxInputs-1)], at, file)
}
