package staging

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Turn is a [Job] in the [Home] of a resident program. If it is Ready, it skips Examine, Open and Prepare.
type Turn struct {
	*Job
	home *Home
	// prepared says that Prepare was called.
	prepared bool
	large    *largeAnswer
}

// NewTurn does nothing that can block.
func (s *Stager) NewTurn(a *wire.Assignment, home *Home) *Turn {
	return &Turn{Job: s.NewJob(a), home: home}
}

// Ready reports whether the last job has left the folder as this one needs it. It does not look at the disk.
func (t *Turn) Ready() (Command, bool) {
	return t.home.command, t.home.readyFor != nil && bytes.Equal(t.home.readyFor, t.assignment.CommonFiles)
}

// Examine hashes the inputs at absolute paths. It may be repeated.
func (t *Turn) Examine(ctx context.Context) (err error) {
	if t.cache, err = t.stager.openCache(); err != nil {
		return err
	}
	if t.home.path == "" {
		t.home.cache = t.cache
		t.home.path = t.cache.ScratchPath()
	}
	t.folder.path = t.home.path
	t.files, err = t.stager.keeper.Stage(ctx, t.assignment, t.home.path)
	return err
}

// Open asks the leader, unless the program has lately had a job with the same files.
func (t *Turn) Open(ctx context.Context) (*wire.Result, error) {
	name := t.assignment.CommonFiles
	t.opened = t.home.listings[string(name)]
	if t.opened != nil {
		return nil, nil
	}
	verdict, err := t.Job.Open(ctx)
	if len(name) > 0 && verdict == nil && err == nil {
		t.home.keepListing(name, t.opened)
	}
	return verdict, err
}

// Contents yields the path of each input of a job that has been opened, with a text that stands for its content.
func (t *Turn) Contents() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, file := range slices.Concat(t.opened.Inputs, t.files.Opening().AbsoluteInputs) {
			if !yield(file.Path, string(file.Hash)+file.Link) {
				return
			}
		}
	}
}

// Prepare gives the folder this job's inputs, and takes away those of others.
func (t *Turn) Prepare(ctx context.Context) (Command, error) {
	h := t.home
	t.prepared = true
	h.Doubt()
	// The paths are checked before any is used.
	if _, err := copiesOf(t.opened.Inputs); err != nil {
		return Command{}, fmt.Errorf("its folder cannot be made: %w", err)
	}
	folders := t.files.Folders()
	lacking, err := h.makeWay(t.opened.Inputs, t.outputPaths(), folders)
	if err != nil {
		h.spoiled = h.held != nil
		return Command{}, fmt.Errorf("its folder cannot be made: %w", err)
	}
	copies, _ := copiesOf(lacking)
	err = t.fill(ctx, copies, lacking)
	// Those that did not arrive are not intact, so the next job replaces or removes them.
	h.note(lacking, copies)
	if err != nil {
		return Command{}, err
	}
	t.folder.made = h.folders
	t.folder.copies = copiesAmong(slices.Collect(maps.Values(h.held)))
	h.command, err = t.commandIn(folders[0])
	if err == nil && len(t.assignment.CommonFiles) > 0 {
		h.readyFor = t.assignment.CommonFiles
	}
	return h.command, err
}

// outputPaths lists the outputs that lie in the folder.
func (t *Turn) outputPaths() (names []string) {
	for _, name := range t.assignment.Files.GetOutputs() {
		if !filepath.IsAbs(name) {
			names = append(names, path.Join(t.assignment.Cwd, name))
		}
	}
	return names
}

// largeAnswer is a file beside the folder, which is hashed as it is written.
type largeAnswer struct {
	file *os.File
	hash hash.Hash
	size int64
}

func (a *largeAnswer) Write(data []byte) (int, error) {
	a.size += int64(len(data))
	if a.size > messages.MaxFileSize {
		return 0, fmt.Errorf("its answer is over the limit of %d GiB for a staged file", int64(messages.MaxFileSize)>>30)
	}
	a.hash.Write(data)
	written, err := a.file.Write(data)
	if err != nil {
		err = fmt.Errorf("its answer cannot be kept on the worker: %w", err)
	}
	return written, err
}

func (a *largeAnswer) Close() error { return a.file.Close() }

// OpenLargeAnswer opens the place for an answer that is over the limit for a value. Finish sends it.
func (t *Turn) OpenLargeAnswer() (io.WriteCloser, error) {
	file, err := os.Create(t.home.path + ".answer")
	if err != nil {
		return nil, fmt.Errorf("its answer cannot be kept on the worker: %w", err)
	}
	t.large = &largeAnswer{file: file, hash: sha256.New()}
	return t.large, nil
}

// HasLargeAnswer reports whether a job that was Ready needs Finish and Close.
func (t *Turn) HasLargeAnswer() bool { return t.large != nil }

// Finish completes the job's result. A success stays one only if its outputs and a large answer are safely stored.
func (t *Turn) Finish(ctx context.Context, result *wire.Result, stderrTail string) {
	if len(t.assignment.Files.GetOutputs()) > 0 {
		// What the program leaves stays in its folder, so later jobs would be blamed for it again.
		t.folder.searched = t.home.searched
		t.Job.Finish(ctx, result, stderrTail)
		t.home.searched = t.folder.searched
	}
	if t.large == nil || result.Outcome != messages.Outcome_OUTCOME_SUCCEEDED {
		return
	}
	answer := transfer.File{Hash: wire.Hash(t.large.hash.Sum(nil)), Size: t.large.size, Name: t.large.file.Name()}
	if err := t.push(ctx, []transfer.File{answer}, transfer.OpenPath); err != nil {
		Overrule(result, messages.Outcome_OUTCOME_FAILED, fmt.Sprintf("its answer of %d bytes cannot be stored: %v", answer.Size, err))
		return
	}
	result.Outputs = append(result.Outputs, &messages.StagedFile{Path: wire.LargeResult, Hash: answer.Hash[:], Size: answer.Size})
	slices.SortFunc(result.Outputs, wire.ByPath)
}

// Close removes the job's outputs. Its inputs stay until the next job shows which of them it shares.
func (t *Turn) Close() error {
	var errs []error
	if hold := t.hold.Load(); hold != nil {
		// No job may wait for the room of an idle program, least of all that program's next.
		hold.Release()
	}
	if t.large != nil {
		errs = append(errs, os.Remove(t.large.file.Name()))
	}
	if t.prepared && t.home.held != nil {
		err := t.home.remove(t.outputPaths())
		t.home.spoiled = t.home.spoiled || err != nil
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
