package files

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
)

// maxSuspects bounds the folders, and the patterns, that are looked at for a warning.
const maxSuspects = 16

// noteAbsolute warns of the first absolute path that lies in the project. Where the project is the whole disk, all do.
func (c *collector) noteAbsolute(job *actors.Footprint, typed string) {
	name, inside := within(c.root, filepath.Clean(typed))
	if c.warnedOfAbsolute || !inside || filepath.Dir(c.root) == c.root {
		return
	}
	c.warnedOfAbsolute = true
	if relative, err := filepath.Rel(job.Cwd, name); err == nil {
		name = relative
	}
	c.Warnings = append(c.Warnings, fmt.Sprintf("step %q: %s is an absolute path, so it is left to the worker, and neither sent nor brought back; write it as %s",
		job.Step, typed, name))
}

// noteFolder takes a folder that a command names. A word with no slash may be spelled like one by chance, as in "go test".
func (c *collector) noteFolder(name, typed string) {
	if strings.Contains(typed, "/") && name != "." && !c.holders[name] && len(c.namedFolders) < maxSuspects {
		c.namedFolders = append(c.namedFolders, name)
	}
}

// warnOfFolders warns of the first folder that a command names, and of which no job will find anything.
func (c *collector) warnOfFolders() {
	for _, name := range c.namedFolders {
		prefix := name + "/"
		isInside := func(file *messages.StagedFile) bool { return strings.HasPrefix(file.Path, prefix) }
		if len(c.lateSteps) == 0 && !slices.ContainsFunc(c.Files, isInside) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("a command names the folder %s, but a folder is sent only if it is declared; add it to inputs, or give --input %[1]s", prefix))
			return
		}
	}
}

// notePattern takes a word of a command that names no file.
func (c *collector) notePattern(name string) {
	// A lone star is more often meant for arithmetic or SQL, and two could mean a long walk.
	if name != "*" && strings.Count(name, "*") == 1 && len(c.namedPatterns) < maxSuspects {
		c.namedPatterns = append(c.namedPatterns, name)
	}
}

// warnOfPatterns warns of the first pattern in a command that would find files here, and none of them on a worker.
func (c *collector) warnOfPatterns() {
	willBeThere := func(name string) bool {
		return c.added[name] || c.holders[name] || c.isMade(name) || c.wasMadeLate(name)
	}
	for _, pattern := range c.namedPatterns {
		if matches, _ := glob(c.disk, c.root, pattern); len(matches) > 0 && !slices.ContainsFunc(matches, willBeThere) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("a command has the pattern %s, but its files are sent only if it is declared; add it to inputs, or give --input '%[1]s'", pattern))
			return
		}
	}
}
