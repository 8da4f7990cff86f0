package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// collector adds the files of jobs to a snapshot. Its names are clean, have slashes, and start at the project's folder.
type collector struct {
	*Snapshot
	ctx context.Context
	// outputs holds the names of the declared outputs, and holders those of the folders above them.
	outputs, holders map[string]bool
	// lateSteps holds the steps that have outputs with names that are not known yet.
	lateSteps map[string]bool
	// added holds the files and the whole folders that are in the snapshot.
	added map[string]bool
	// declaredFolders holds the inputs that are folders.
	declaredFolders map[string]bool
	// asked holds what has been looked for, since most jobs of a step name the same files.
	asked map[question]bool
	// These hold the first few folders and patterns that the commands of each step name, and suspected counts them by step.
	namedFolders, namedPatterns []suspect
	suspected                   map[string]int
	// places gives the names of the outputs by their absolute paths without links, and realFolders such paths of folders.
	places, realFolders map[string]string

	recordsPrepared, warnedOfAbsolute, warnedOfAlias bool
}

type question struct {
	kind       string
	step, text string
}

// maxQuestions bounds the memory for a workflow whose jobs all have words of their own.
const maxQuestions = 100_000

func newCollector(ctx context.Context, s *Snapshot) *collector {
	return &collector{
		Snapshot: s, ctx: ctx, outputs: map[string]bool{}, holders: map[string]bool{}, lateSteps: map[string]bool{},
		added: map[string]bool{}, declaredFolders: map[string]bool{}, asked: map[question]bool{},
		suspected: map[string]int{}, places: map[string]string{}, realFolders: map[string]string{},
	}
}

func (c *collector) collect(jobs iter.Seq[*actors.Footprint]) error {
	// Any job may make what an earlier one names, so all the outputs come first.
	for _, visit := range []func(*actors.Footprint) error{c.noteOutputs, c.addInputs} {
		for job := range jobs {
			if c.ctx.Err() != nil {
				return context.Cause(c.ctx)
			}
			if err := visit(job); err != nil {
				return err
			}
		}
	}
	c.keepDeclaredFolders()
	c.warnOfFolders()
	c.warnOfPatterns()
	return nil
}

// keepDeclaredFolders gives a row to each declared folder that holds nothing but outputs, or a job would find it missing. It
// leaves the files in order.
func (c *collector) keepDeclaredFolders() {
	slices.SortFunc(c.Files, wire.ByPath)
	sorted := c.Files
	for name := range c.declaredFolders {
		row := &messages.StagedFile{Path: name + "/"}
		at, _ := slices.BinarySearchFunc(sorted, row, wire.ByPath)
		if name != "." && (at == len(sorted) || !strings.HasPrefix(sorted[at].Path, row.Path)) {
			c.Files = append(c.Files, row)
		}
	}
	slices.SortFunc(c.Files, wire.ByPath)
}

func refuse(job *actors.Footprint, format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, "step %q: %s", job.Step, fmt.Sprintf(format, args...))
}

func (c *collector) refuseOutside(job *actors.Footprint, what, typed string) error {
	return refuse(job, "%s %s leads out of %s, the folder that a staged workflow takes along; put it or a link to it in that "+
		"folder, or give an absolute path that the workers have", what, typed, c.project.Root)
}

func leavesFolder(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

// isInState reports whether a name is or lies in a folder of Muster's own. Some file systems ignore case.
func isInState(name string) bool {
	return strings.Contains("/"+strings.ToLower(name)+"/", "/"+provenance.StateFolder+"/")
}

func (c *collector) noteOutputs(job *actors.Footprint) error {
	if job.HasLateOutputs {
		c.lateSteps[job.Step] = true
	}
	for _, typed := range job.Outputs {
		if filesys.IsAbsolute(typed) {
			c.noteAbsolute(job, typed)
			continue
		}
		name := path.Join(job.Cwd, typed)
		if leavesFolder(name) {
			return refuse(job, "the output %s leads out of %s, the folder to which a staged workflow's files come back; put it in there", typed, c.project.Root)
		}
		c.outputs[name] = true
		c.places[c.placeOf(name)] = name
		for folder := path.Dir(name); !c.holders[folder]; folder = path.Dir(folder) {
			c.holders[folder] = true
		}
	}
	return nil
}

// isMade reports whether a name is an output, or lies in one.
func (c *collector) isMade(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if c.outputs[name] {
			return true
		}
	}
	return false
}

// placeOf gives the absolute path of a name, with no link above its last part.
func (c *collector) placeOf(name string) string {
	folder := path.Dir(name)
	if c.realFolders[folder] == "" {
		c.realFolders[folder] = filesys.WithoutLinks(c.project.Disk, c.project.PathOf(folder))
	}
	return filepath.Join(c.realFolders[folder], path.Base(name))
}

// outputBehind gives the output that a name leads to or into by way of a link, or "". What is there now is left from an
// earlier run, and must not pass for what the job is about to make.
func (c *collector) outputBehind(name string) string {
	if len(c.places) == 0 {
		return ""
	}
	place := c.placeOf(name)
	if filesys.Target(c.project.Disk, place) != place {
		place = filesys.WithoutLinks(c.project.Disk, place)
	}
	for ; place != filepath.Dir(place); place = filepath.Dir(place) {
		if output := c.places[place]; output != "" {
			return output
		}
	}
	return ""
}

// wasMadeLate reports whether an earlier run left a file for a job behind from. Sending it would give the next run inputs
// that the first did not have.
func (c *collector) wasMadeLate(name string) bool {
	if len(c.lateSteps) == 0 {
		return false
	}
	record := c.project.RecordOf(c.project.PathOf(name))
	return record != nil && c.lateSteps[record.Step] && record.Workflow == c.Workflow.Name
}

// isNew reports whether a job is the first to ask for a text.
func (c *collector) isNew(kind string, job *actors.Footprint, text string) bool {
	q := question{kind, job.Step, text}
	if c.asked[q] {
		return false
	}
	if len(c.asked) >= maxQuestions {
		clear(c.asked)
	}
	c.asked[q] = true
	return true
}

func (c *collector) addInputs(job *actors.Footprint) error {
	for _, typed := range job.Inputs {
		if err := c.addDeclared(job, typed); err != nil {
			return err
		}
	}
	for _, pattern := range job.Patterns {
		if err := c.addMatches(job, pattern); err != nil {
			return err
		}
	}
	for _, args := range job.Commands {
		if err := c.addMentioned(job, args); err != nil {
			return err
		}
	}
	return nil
}

// place gives the name of what a job spells. It reports false if the job would open something else here than in a folder
// with only the snapshot in it, as it does with a ".." that leaves the project or comes after a link.
func (c *collector) place(job *actors.Footprint, typed string) (name string, same bool) {
	name = path.Join(job.Cwd, filepath.ToSlash(typed))
	return name, !leavesFolder(name) && c.locate(job, typed) == c.project.PathOf(name)
}

func (c *collector) locate(job *actors.Footprint, typed string) string {
	return filesys.Locate(c.project.Disk, c.project.PathOf(job.Cwd), typed)
}

func (c *collector) addDeclared(job *actors.Footprint, typed string) error {
	if !c.isNew("input", job, typed) {
		return nil
	}
	if filesys.IsAbsolute(typed) {
		c.noteAbsolute(job, typed)
		return nil
	}
	name, same := c.place(job, typed)
	switch {
	case !same:
		return c.refuseOutside(job, "the input", typed)
	case isInState(name):
		return refuse(job, "the input %s lies in %s, which is never sent; move it elsewhere", typed, provenance.StateFolder)
	case c.isMade(name):
		return nil
	case c.outputBehind(name) != "":
		return refuse(job, "the input %s", aliasAdvice(typed, c.outputBehind(name)))
	}
	info, err := c.project.Disk.Stat(c.project.PathOf(name))
	switch {
	case filesys.IsAbsent(err) && c.holders[name]:
		c.declaredFolders[name] = true
		return nil
	case filesys.IsAbsent(err) && job.HasParents && len(c.lateSteps) > 0:
		return nil
	case filesys.IsAbsent(err):
		return refuse(job, "the input %s is missing from %s; put it there or, if an earlier step makes it, declare it as an output of that step",
			typed, c.project.PathOf(job.Cwd))
	case err != nil:
		return refuse(job, "the input %s cannot be read: %v", typed, err)
	case wire.IsFolder(typed) && !info.IsDir():
		return refuse(job, "the input %s is not a folder; leave out the slash at its end", typed)
	case !info.IsDir() && !info.Mode().IsRegular():
		return refuse(job, "the input %s is a pipe, a socket or a device, and cannot be sent; copy what it gives into a file", typed)
	case info.IsDir():
		c.declaredFolders[name] = true
	}
	return c.add(job, name, info, nil)
}

func (c *collector) addMatches(job *actors.Footprint, pattern string) error {
	if !c.isNew("pattern", job, pattern) {
		return nil
	}
	base, rest := doublestar.SplitPattern(pattern)
	if filesys.IsAbsolute(pattern) {
		c.noteAbsolute(job, pattern)
		return nil
	}
	folder, same := c.place(job, base)
	if !same || slices.Contains(strings.Split(rest, "/"), "..") {
		return c.refuseOutside(job, "the input", pattern)
	}
	matches, err := filesys.Glob(c.project.Disk, c.project.PathOf(folder), rest)
	if err != nil {
		return refuse(job, "the input %s cannot be read: %v", pattern, err)
	}
	if mayBeMade := job.HasParents && len(c.outputs)+len(c.lateSteps) > 0; len(matches) == 0 && !mayBeMade {
		return refuse(job, "nothing in %s matches the input %s; correct it, or leave it out", c.project.PathOf(job.Cwd), pattern)
	}
	for _, match := range matches {
		if name := path.Join(folder, match); !c.isMade(name) {
			if _, err := c.addEntry(job, name, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) addMentioned(job *actors.Footprint, args []string) error {
	mentions := actors.MentionsIn(args)
	written := map[string]bool{}
	for _, typed := range mentions.Written {
		written[c.locate(job, typed)] = true
		if filesys.IsAbsolute(typed) {
			c.noteAbsolute(job, typed)
		}
	}
	for _, typed := range mentions.Read {
		place := c.locate(job, typed)
		if written[place] || !c.isNew("word", job, typed) {
			continue
		}
		if filesys.IsAbsolute(typed) {
			c.noteAbsolute(job, typed)
			continue
		}
		name, same := c.place(job, typed)
		if same && (c.isMade(name) || isInState(name)) {
			continue
		}
		info, err := c.project.Disk.Stat(place)
		switch {
		case err != nil && same:
			c.notePattern(job, name)
		case err != nil:
		case info.IsDir() && same && mayMeanFolder(mentions.Read, typed):
			c.noteFolder(job, name)
		case !info.Mode().IsRegular():
		case !same:
			return c.refuseOutside(job, "the command's file", typed)
		case c.outputBehind(name) != "":
			c.noteAlias(job, name)
		default:
			if err := c.add(job, name, info, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// add puts a regular file, or a folder with all that is in it, into the snapshot. above holds the folders on the way down.
func (c *collector) add(job *actors.Footprint, name string, info fs.FileInfo, above []fs.FileInfo) error {
	if c.added[name] {
		return nil
	}
	c.added[name] = true
	if !info.IsDir() {
		return c.addFile(job, name, info)
	}
	entries, err := c.project.Disk.ReadDir(c.project.PathOf(name))
	if err != nil {
		return refuse(job, "the input %s cannot be read: %v", name, err)
	}
	above = append(slices.Clip(above), info)
	// A folder that jobs fill gets no row here, or the snapshot would depend on whether an earlier run has made it.
	empty := name != "." && !c.holders[name]
	for _, entry := range entries {
		counts, err := c.addEntry(job, path.Join(name, entry.Name()), above)
		if err != nil {
			return err
		}
		empty = empty && !counts
	}
	if empty {
		return c.addRow(job, &messages.StagedFile{Path: name + "/"})
	}
	return nil
}

// addEntry adds what lies in a folder or matches a pattern, if it can be sent. It reports whether a job will find it there.
func (c *collector) addEntry(job *actors.Footprint, name string, above []fs.FileInfo) (counts bool, err error) {
	if c.ctx.Err() != nil {
		return false, context.Cause(c.ctx)
	}
	if isInState(name) {
		return false, nil
	}
	if c.outputs[name] || c.wasMadeLate(name) {
		return true, nil
	}
	if c.outputBehind(name) != "" {
		c.noteAlias(job, name)
		return false, nil
	}
	info, err := c.project.Disk.Stat(c.project.PathOf(name))
	if filesys.IsAbsent(err) || errors.Is(err, syscall.ELOOP) {
		// It is a broken link, or has just been removed.
		return false, nil
	} else if err != nil {
		return false, refuse(job, "the input %s cannot be read: %v", name, err)
	}
	leadsBack := info.IsDir() && slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) })
	if leadsBack || !info.IsDir() && !info.Mode().IsRegular() {
		return false, nil
	}
	return true, c.add(job, name, info, above)
}

func (c *collector) addFile(job *actors.Footprint, name string, info fs.FileInfo) error {
	if info.Size() > messages.MaxFileSize {
		return refuse(job, "the input %s is over the limit of %d GiB for a staged file; split it, or give an absolute path that the workers have",
			name, int64(messages.MaxFileSize)>>30)
	}
	if info.Size() >= provenance.RecordedFrom && !c.recordsPrepared {
		c.recordsPrepared = true
		// Without records, as in a folder that is read-only, large files are only hashed anew at each submit.
		_ = c.project.PrepareRecords()
	}
	hash, err := c.project.HashFile(c.ctx, c.project.PathOf(name), info)
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	} else if err != nil {
		return refuse(job, "the input %s cannot be read: %v", name, err)
	}
	from := source{name, filesys.StampOf(info)}
	if err := c.checkUnchanged(from); err != nil {
		return err
	}
	c.sources[wire.Hash(hash)] = from
	return c.addRow(job, &messages.StagedFile{Path: name, Hash: hash[:], Size: info.Size(), Executable: filesys.IsExecutable(info)})
}

func (c *collector) addRow(job *actors.Footprint, file *messages.StagedFile) error {
	if len(c.Files) >= messages.MaxStagedFiles {
		return refuse(job, "with %s, the inputs are over the limit of %d files for a staged workflow; pack small files into archives",
			file.Path, messages.MaxStagedFiles)
	}
	c.Files = append(c.Files, file)
	return nil
}
