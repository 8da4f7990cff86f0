package jobio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages/wire"
)

// input is something that a job reads, as it was before the job started.
type input struct {
	// name is how the job spells path.
	name, path string
	provenance.Content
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

// declaration is the way in which an assignment names an input.
type declaration int

const (
	// asMade is for the output of an earlier job.
	asMade declaration = iota
	asPath
	asPattern
)

// declaredInputs yields the inputs in the order in which they count. A path that comes twice counts by its first way.
func (j *Job) declaredInputs() iter.Seq2[string, declaration] {
	f := j.assignment.Files
	return func(yield func(string, declaration) bool) {
		for way, names := range [][]string{asMade: f.GetMadeInputs(), asPath: f.GetInputs(), asPattern: f.GetPatterns()} {
			for _, name := range names {
				if !yield(name, declaration(way)) {
					return
				}
			}
		}
	}
}

func (j *Job) addDeclared(ctx context.Context, name string, way declaration) error {
	switch way {
	case asMade:
		return j.addMade(ctx, name)
	case asPattern:
		return j.addMatches(ctx, name)
	}
	return j.addInput(ctx, name)
}

func (j *Job) findInputs(ctx context.Context) error {
	for name, way := range j.declaredInputs() {
		if err := j.addDeclared(ctx, name, way); err != nil {
			return err
		}
	}
	return j.addMentioned(ctx)
}

func inputError(name string, err error) error {
	if filesys.IsAbsent(err) {
		return missing("its input %s is missing", name)
	}
	return fmt.Errorf("its input %s cannot be read: %w", name, err)
}

// reader walks an input as the job would read it. What the job itself writes is no part of that.
func (j *Job) reader(ctx context.Context) provenance.Walk {
	return provenance.Walk{Project: j.project, Context: ctx, Follow: true, Skip: func(path string) bool {
		return filepath.Base(path) == provenance.StateFolder || j.makes(path)
	}}
}

func (j *Job) makes(path string) bool {
	return slices.ContainsFunc(j.outputs, func(o provenance.Output) bool {
		_, inside := filesys.Within(o.Path, path)
		return inside
	})
}

func (j *Job) keep(name, path string, found provenance.Content) {
	j.inputs.seen[path] = true
	j.inputs.list = append(j.inputs.list, input{filepath.Clean(name), path, found})
}

// addMade adds the output of an earlier job, which must be as that job left it.
func (j *Job) addMade(ctx context.Context, name string) error {
	path := j.locate(name)
	if j.inputs.seen[path] {
		return nil
	}
	found, err := provenance.Walk{Project: j.project, Context: ctx}.At(path)
	if err != nil {
		return inputError(name, err)
	}
	if !bytes.Equal(j.project.RecordOf(path).GetSuccess().GetContent(), found.Hash[:]) {
		return missing("its input %s is no longer what the job before it made; run the workflow again to make it anew", name)
	}
	if found.Links || found.Folder {
		if found, err = j.reader(ctx).At(path); err != nil {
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
	reader.Check = func(inner string, found provenance.Content) error {
		// The jobs of its own step may be writing there right now.
		if step, is := j.unfinishedAt(inner, found); is && step != j.assignment.Step {
			return missing("its input %s holds %s, which an unfinished job of step %q left; make it again, or remove it", name, j.project.Key(inner), step)
		}
		return nil
	}
	found, err := reader.At(path)
	if errors.Is(err, ErrMissing) {
		return err
	} else if err != nil {
		return inputError(name, err)
	}
	if wire.IsFolder(name) && !found.Folder {
		return fmt.Errorf("its input %s is not a folder; leave out the slash at its end", name)
	}
	if step, is := j.unfinishedAt(path, found); is {
		return missing("its input %s is what an unfinished job of step %q left; make it again, or remove it", name, step)
	}
	j.keep(name, path, found)
	return nil
}

// unfinishedAt reports whether what was found at a path may be half a file, and which step left it.
func (j *Job) unfinishedAt(path string, found provenance.Content) (step string, is bool) {
	record := j.project.RecordOf(path)
	if record == nil || record.Success != nil {
		return "", false
	}
	// If an attempt ended with its machine, nothing shows that a file is newer than its work. One that began after this
	// workflow did probably still runs, and the check of the inputs after the job notices what it writes.
	vanished := record.ClaimedUnixNano < j.assignment.Files.SubmittedUnixNano && !j.project.WasClosed(path, record)
	return record.Step, vanished || j.project.LeftByClaim(path, found)
}

func (j *Job) addMatches(ctx context.Context, pattern string) error {
	base, rest := doublestar.SplitPattern(pattern)
	matches, err := filesys.Glob(j.project.Disk, j.locate(base), rest)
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

// systemFolders hold files that look regular, and whose content is not stored.
var systemFolders = []string{"/dev/", "/proc/", "/sys/"}

// addMentioned adds the regular files that the command names.
func (j *Job) addMentioned(ctx context.Context) error {
	mentions := actors.MentionsIn(j.assignment.Args)
	read := mentions.Read
	if mentions.Unparsed {
		j.spoiled = "its script could not be searched for the files that it names"
	}
	if a := j.assignment; len(a.Program) > 0 && len(j.outputs) > 0 {
		// A resident command has no item in it, and yet the job must run again once the file that its item names has changed.
		read = slices.Concat(read, a.Params)
	}
	passed := map[string]bool{}
	for _, name := range mentions.Written {
		passed[j.locate(name)] = true
	}
	for _, name := range read {
		if j.assignment.Stage && !filesys.IsAbsolute(name) {
			// The leader finds these among the workflow's files.
			continue
		}
		path := j.locate(name)
		isSystem := slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.HasPrefix(path, folder) })
		if passed[path] || j.inputs.seen[path] || j.makes(path) || isSystem && !strings.HasPrefix(path, "/dev/shm/") {
			continue
		}
		passed[path] = true
		info, err := j.project.Disk.Stat(path)
		if filesys.IsAbsent(err) {
			j.inputs.absent = append(j.inputs.absent, name)
		}
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		j.inputs.mentioned = append(j.inputs.mentioned, j.project.Key(path))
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
		now, err := j.reader(ctx).At(in.path)
		switch {
		case err != nil || now.Hash != in.Hash || now.Writes != in.Writes:
			return in.name, ""
		case now.Touches != in.Touches && now.Attributes == in.Attributes:
			doubtful = cmp.Or(doubtful, in.name)
		}
	}
	return "", doubtful
}

// checkAliases refuses an output that is or holds an input by way of a link, which the leader cannot see. It looks only
// at outputs that Muster did not make, so an ordinary run does not pay for it.
func (j *Job) checkAliases() error {
	for _, o := range j.outputs {
		if o.Found == nil || o.Record != nil {
			continue
		}
		place := filepath.Join(filesys.WithoutLinks(j.project.Disk, filepath.Dir(o.Path)), filepath.Base(o.Path))
		for _, in := range j.inputs.list {
			if _, inside := filesys.Within(place, filesys.WithoutLinks(j.project.Disk, in.path)); inside {
				return fmt.Errorf("by way of a link, its output %s is or holds its input %s; write the result to another path", o.Name, in.name)
			}
		}
	}
	return nil
}
