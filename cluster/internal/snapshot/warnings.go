package snapshot

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filesys"
)

// maxSuspects bounds the folders and patterns of one step that are looked at for a warning.
const maxSuspects = 16

// suspect is a folder or a pattern in the command of a job.
type suspect struct {
	job  *actors.Footprint
	name string
}

// noteAbsolute warns of the first absolute path that lies in the project. Where the project is the whole disk, all do.
func (c *collector) noteAbsolute(job *actors.Footprint, typed string) {
	name, inside := filesys.Within(c.project.Root, filepath.Clean(typed))
	if c.warnedOfAbsolute || !inside || filepath.Dir(c.project.Root) == c.project.Root {
		return
	}
	c.warnedOfAbsolute = true
	if relative, err := filepath.Rel(job.Cwd, name); err == nil {
		name = relative
	}
	c.Warnings = append(c.Warnings, fmt.Sprintf("step %q: %s is an absolute path, so it is left to the worker, and neither sent nor brought back; write it as %s",
		job.Step, typed, name))
}

func aliasAdvice(name, output string) string {
	return fmt.Sprintf("%s leads by a link to the output %s, and an output comes only from its job and at its own path; use that path", name, output)
}

// noteAlias warns of the first file that is left out because it is an output by another name.
func (c *collector) noteAlias(job *actors.Footprint, name string) {
	if !c.warnedOfAlias {
		c.warnedOfAlias = true
		c.Warnings = append(c.Warnings, fmt.Sprintf("step %q: %s", job.Step, aliasAdvice(name+" is not sent: it", c.outputBehind(name))))
	}
}

// takesNoFolder holds the words after which the next is a subcommand, a target, a text or a folder that is yet to be made.
var takesNoFolder = strings.Fields(`echo printf mkdir make gmake ninja just rake go cargo npm yarn pnpm bun deno dotnet mix mvn gradle
	gradlew sbt stack cabal swift zig bazel git docker podman`)

// mayMeanFolder reports whether a word of a command that is spelled like a folder may stand for it. One with no slash is often
// spelled so by chance, as in "go test" or "npm run build".
func mayMeanFolder(words []string, typed string) bool {
	if strings.Contains(typed, "/") {
		return true
	}
	var before string
	for _, word := range words {
		if word == typed && before != "" && !slices.Contains(takesNoFolder, path.Base(before)) {
			return true
		}
		isScriptRunner := word == "run" && slices.Contains([]string{"npm", "yarn", "pnpm"}, before)
		if !strings.HasPrefix(word, "-") && !isScriptRunner {
			before = word
		}
	}
	return false
}

// noteFolder takes a folder that a command names.
func (c *collector) noteFolder(job *actors.Footprint, name string) {
	isInside := func(output string) bool { return strings.HasPrefix(path.Join(job.Cwd, output), name+"/") }
	mayWriteThere := job.HasLateOutputs || slices.ContainsFunc(job.Outputs, isInside)
	if name != "." && !mayWriteThere && c.suspected[job.Step] < maxSuspects {
		c.suspected[job.Step]++
		c.namedFolders = append(c.namedFolders, suspect{job, name})
	}
}

// warnOfFolders warns of the first folder that a command names, and of which its job will miss something.
func (c *collector) warnOfFolders() {
	for _, folder := range c.namedFolders {
		if missed := c.firstMissedIn(c.asksFor(folder.job), folder.name); missed != "" {
			c.Warnings = append(c.Warnings, fmt.Sprintf("step %q: its command names the folder %s/, but it gets %s only if it declares that; "+
				"add the folder to its inputs, or give --input %[2]s/", folder.job.Step, folder.name, missed))
			return
		}
	}
}

// notePattern takes a word of a command that names no file.
func (c *collector) notePattern(job *actors.Footprint, name string) {
	// A lone star is more often meant for arithmetic or SQL, and two could mean a long walk.
	if name != "*" && strings.Count(name, "*") == 1 && c.suspected[job.Step] < maxSuspects {
		c.suspected[job.Step]++
		c.namedPatterns = append(c.namedPatterns, suspect{job, name})
	}
}

// warnOfPatterns warns of the first pattern in a command that would find a file here, and not on a worker.
func (c *collector) warnOfPatterns() {
	for _, pattern := range c.namedPatterns {
		asksFor := c.asksFor(pattern.job)
		matches, _ := filesys.Glob(c.project.Disk, c.project.Root, pattern.name)
		for _, match := range matches {
			if missed := c.firstMissed(asksFor, match); missed != "" {
				c.Warnings = append(c.Warnings, fmt.Sprintf("step %q: its command has the pattern %s, but it gets %s only if it declares that; "+
					"add the pattern to its inputs, or give --input '%[2]s'", pattern.job.Step, pattern.name, missed))
				return
			}
		}
	}
}

// asksFor gives a test of whether a job declares a name or a folder above it, or names it as a file. That another job does
// is of no use to this one.
func (c *collector) asksFor(job *actors.Footprint) func(name string) bool {
	declared, named := map[string]bool{}, map[string]bool{}
	for _, typed := range job.Inputs {
		declared[path.Join(job.Cwd, typed)] = true
	}
	for _, args := range job.Commands {
		for _, typed := range actors.MentionsIn(args).Read {
			name := path.Join(job.Cwd, typed)
			info, err := c.project.Disk.Stat(c.project.PathOf(name))
			named[name] = err == nil && !info.IsDir()
		}
	}
	return func(name string) bool {
		if named[name] {
			return true
		}
		for ; name != "."; name = path.Dir(name) {
			finds := func(pattern string) bool { return doublestar.MatchUnvalidated(path.Join(job.Cwd, pattern), name) }
			if declared[name] || slices.ContainsFunc(job.Patterns, finds) {
				return true
			}
		}
		return declared["."]
	}
}

// firstMissed gives the first of the user's files at a name or below it that a job does not ask for, or "". It passes over
// hidden ones, as a shell would.
func (c *collector) firstMissed(asksFor func(name string) bool, name string) string {
	if c.isMade(name) || asksFor(name) || c.wasMadeLate(name) {
		return ""
	}
	// A link is not entered, since it may lead round in a circle, and a pipe must not be opened.
	if info, err := c.project.Disk.Lstat(c.project.PathOf(name)); err != nil || !info.IsDir() {
		return name
	}
	return c.firstMissedIn(asksFor, name)
}

func (c *collector) firstMissedIn(asksFor func(name string) bool, name string) string {
	entries, _ := c.project.Disk.ReadDir(c.project.PathOf(name))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if missed := c.firstMissed(asksFor, path.Join(name, entry.Name())); missed != "" {
			return missed
		}
	}
	return ""
}
