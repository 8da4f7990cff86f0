package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

// input is something that a job reads, as it was before the job started.
type input struct {
	// name is how the job spells path.
	name, path string
	content
}

// inputs collects a job's inputs, each once.
type inputs struct {
	list []input
	seen map[string]bool
	// mentioned holds the keys of the files that are inputs only because the command names them.
	mentioned []string
	// absent holds the words of the command that name nothing.
	absent []string
}

func (j *Job) findInputs(ctx context.Context) error {
	f := j.assignment.Files
	j.inputs.seen = map[string]bool{}
	for _, name := range f.MadeInputs {
		if err := j.addMade(ctx, name); err != nil {
			return err
		}
	}
	for _, name := range f.Inputs {
		if err := j.addInput(ctx, name); err != nil {
			return err
		}
	}
	for _, pattern := range f.Patterns {
		if err := j.addMatches(ctx, pattern); err != nil {
			return err
		}
	}
	return j.addMentioned(ctx)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func inputError(name string, err error) error {
	if isAbsent(err) {
		return missing("its input %s is missing", name)
	}
	return fmt.Errorf("its input %s cannot be read: %w", name, err)
}

// reader walks an input as the job would read it. What the job itself writes is no part of that.
func (j *Job) reader(ctx context.Context) walk {
	return walk{project: j.project, ctx: ctx, follow: true, skip: func(path string) bool {
		return filepath.Base(path) == stateFolder || j.makes(path)
	}}
}

func (j *Job) makes(path string) bool {
	return slices.ContainsFunc(j.outputs, func(o output) bool {
		_, inside := within(o.path, path)
		return inside
	})
}

func (j *Job) keep(name, path string, found content) {
	j.inputs.seen[path] = true
	j.inputs.list = append(j.inputs.list, input{filepath.Clean(name), path, found})
}

// addMade adds the output of an earlier job, which must be as that job left it.
func (j *Job) addMade(ctx context.Context, name string) error {
	path := j.locate(name)
	if j.inputs.seen[path] {
		return nil
	}
	found, err := walk{project: j.project, ctx: ctx}.at(path)
	if err != nil {
		return inputError(name, err)
	}
	if !bytes.Equal(j.recordOf(path).GetSuccess().GetContent(), found.hash[:]) {
		return missing("its input %s is no longer what the job before it made; run the workflow again to make it anew", name)
	}
	if found.links || found.folder {
		if found, err = j.reader(ctx).at(path); err != nil {
			return inputError(name, err)
		}
	}
	j.keep(name, path, found)
	return nil
}

func (j *Job) addInput(ctx context.Context, name string) error {
	path := j.locate(name)
	if j.inputs.seen[path] {
		return nil
	}
	reader := j.reader(ctx)
	reader.check = func(inner string, found content) error {
		// The jobs of its own step may be writing there right now.
		if step, is := j.unfinishedAt(inner, found); is && step != j.assignment.Step {
			return missing("its input %s holds %s, which an unfinished job of step %q left; make it again, or remove it", name, j.key(inner), step)
		}
		return nil
	}
	found, err := reader.at(path)
	if errors.Is(err, ErrMissing) {
		return err
	} else if err != nil {
		return inputError(name, err)
	}
	if wire.IsFolder(name) && !found.folder {
		return fmt.Errorf("its input %s is not a folder; leave out the slash at its end", name)
	}
	if step, is := j.unfinishedAt(path, found); is {
		return missing("its input %s is what an unfinished job of step %q left; make it again, or remove it", name, step)
	}
	j.keep(name, path, found)
	return nil
}

// unfinishedAt reports whether what was found at a path may be half a file, and which step left it.
func (j *Job) unfinishedAt(path string, found content) (step string, is bool) {
	record := j.recordOf(path)
	if record == nil || record.Success != nil {
		return "", false
	}
	// If an attempt ended with its machine, nothing shows that a file is newer than its work. One that began after this
	// workflow did probably still runs, and the check of the inputs after the job notices what it writes.
	vanished := record.ClaimedUnixNano < j.assignment.Files.SubmittedUnixNano && !j.wasClosed(path, record)
	return record.Step, vanished || j.leftByClaim(path, found)
}

// wasClosed reports whether a claim is known to have been touched at the end of its attempt.
func (p project) wasClosed(path string, claim *protocol.OutputRecord) bool {
	info, err := p.disk.Stat(p.recordPath(outputPrefix, p.key(path)))
	return err == nil && info.ModTime().Sub(time.Unix(0, claim.ClaimedUnixNano)) > time.Second
}

func (j *Job) addMatches(ctx context.Context, pattern string) error {
	base, rest := doublestar.SplitPattern(pattern)
	matches, err := glob(j.disk, j.locate(base), rest)
	if err != nil {
		return inputError(pattern, err)
	}
	slices.Sort(matches)
	matched := false
	for _, match := range matches {
		// Cleaning the name here would take a ".." after a link for a way back.
		name := strings.TrimPrefix(strings.TrimSuffix(base, "/")+"/"+match, "./")
		if j.makes(j.locate(name)) {
			continue
		}
		matched = true
		if err := j.addInput(ctx, name); err != nil {
			return err
		}
	}
	if !matched {
		return missing("nothing matches its input %s", pattern)
	}
	return nil
}

// glob gives the names in a folder that match a pattern.
func glob(disk Disk, folder, pattern string) ([]string, error) {
	return doublestar.Glob(subtree{disk, folder}, pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow(), doublestar.WithNoHidden())
}

// subtree is a folder of a Disk as doublestar wants it.
type subtree struct {
	disk Disk
	root string
}

func (s subtree) Open(name string) (fs.File, error) { return s.disk.Open(filepath.Join(s.root, name)) }
func (s subtree) Stat(name string) (fs.FileInfo, error) {
	return s.disk.Stat(filepath.Join(s.root, name))
}

func (s subtree) ReadDir(name string) ([]fs.DirEntry, error) {
	return s.disk.ReadDir(filepath.Join(s.root, name))
}

// systemFolders hold files that look regular, and whose content is not stored.
var systemFolders = []string{"/dev/", "/proc/", "/sys/"}

// addMentioned adds the regular files that the command names.
func (j *Job) addMentioned(ctx context.Context) error {
	read, written, parsed := actors.Mentions(j.assignment.Args)
	if !parsed {
		j.spoiled = "its script could not be searched for the files that it names"
	}
	if a := j.assignment; len(a.Program) > 0 && len(j.outputs) > 0 {
		// A resident command has no item in it, and yet the job must run again once the file that its item names has changed.
		read = slices.Concat(read, a.Params)
	}
	passed := map[string]bool{}
	for _, name := range written {
		passed[j.locate(name)] = true
	}
	for _, name := range read {
		if j.assignment.Stage && !isAbsolute(name) {
			// The leader finds these among the workflow's files.
			continue
		}
		path := j.locate(name)
		isSystem := slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.HasPrefix(path, folder) })
		if passed[path] || j.inputs.seen[path] || j.makes(path) || isSystem && !strings.HasPrefix(path, "/dev/shm/") {
			continue
		}
		passed[path] = true
		info, err := j.disk.Stat(path)
		if isAbsent(err) {
			j.inputs.absent = append(j.inputs.absent, name)
		}
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		j.inputs.mentioned = append(j.inputs.mentioned, j.key(path))
		err = j.addInput(ctx, name)
		if errors.Is(err, fs.ErrPermission) {
			// The job may not need to read it, as with a program that can only be executed.
			j.spoiled = name + " cannot be read, so a change to it would not show"
		} else if err != nil {
			return err
		}
	}
	return nil
}

// changedInputs names the first input that is not as it was before the job started. It also names the first that is, though
// its change time has moved for no visible reason: it may have been swapped for another and back.
func (j *Job) changedInputs(ctx context.Context) (changed, doubtful string) {
	for _, in := range j.inputs.list {
		now, err := j.reader(ctx).at(in.path)
		switch {
		case err != nil || now.hash != in.hash || now.writes != in.writes:
			return in.name, ""
		case now.touches != in.touches && now.attributes == in.attributes:
			doubtful = cmp.Or(doubtful, in.name)
		}
	}
	return "", doubtful
}
