package files

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/ctxio"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// listingOverhead is about what a file takes in a result beside its path.
const listingOverhead = 45

// harvest is what a staged job has made.
type harvest struct {
	*Job
	files     []*messages.StagedFile
	nameBytes int
}

// harvest lists all of a staged job's outputs before it reads any, so that a job past a limit fails at once.
func (j *Job) harvest(ctx context.Context) ([]*messages.StagedFile, error) {
	h := &harvest{Job: j}
	for _, o := range j.outputs {
		if err := h.addOutput(ctx, o); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(h.files, func(a, b *messages.StagedFile) int { return strings.Compare(a.Path, b.Path) })
	h.files = slices.CompactFunc(h.files, func(a, b *messages.StagedFile) bool { return a.Path == b.Path })
	for _, file := range h.files {
		if file.Link != "" || wire.IsFolder(file.Path) {
			continue
		}
		if err := h.hash(ctx, file); err != nil {
			return nil, fmt.Errorf("its output %s cannot be read: %w", file.Path, err)
		}
	}
	return h.files, nil
}

func (h *harvest) addOutput(ctx context.Context, o output) error {
	if isAbsolute(o.name) {
		found, err := walk{project: h.project, ctx: ctx, onlyTimes: true}.at(o.path)
		return o.check(found, err)
	}
	if err := h.checkWay(o); err != nil {
		return err
	}
	info, err := h.disk.Lstat(o.path)
	if err != nil {
		return o.check(content{}, err)
	}
	if !info.IsDir() {
		if err := o.check(content{}, nil); err != nil {
			return err
		}
		return h.addFile(o.path, info)
	}
	entries, err := h.disk.ReadDir(o.path)
	if err := o.check(content{folder: true, entries: len(entries)}, err); err != nil {
		return err
	}
	return h.addEntries(ctx, o.path, entries)
}

// checkWay refuses an output that is reached through a link, which may lead anywhere on the worker.
func (h *harvest) checkWay(o output) error {
	for folder := filepath.Dir(o.path); ; folder = filepath.Dir(folder) {
		if info, err := h.disk.Lstat(folder); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return fmt.Errorf("its output %s lies behind the link %s, and a staged job's links are not followed; make that a folder", o.name, h.key(folder))
		}
		if folder == h.root {
			return nil
		}
	}
}

func (h *harvest) addEntries(ctx context.Context, folder string, entries []fs.DirEntry) error {
	if len(entries) == 0 {
		return h.add(&messages.StagedFile{Path: h.slashedKey(folder) + "/"})
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := h.addEntry(ctx, filepath.Join(folder, entry.Name()), entry); err != nil {
			return err
		}
	}
	return nil
}

func (h *harvest) addEntry(ctx context.Context, path string, entry fs.DirEntry) error {
	if entry.IsDir() {
		entries, err := h.disk.ReadDir(path)
		if err != nil {
			return fmt.Errorf("its output %s cannot be read: %w", h.slashedKey(path), err)
		}
		return h.addEntries(ctx, path, entries)
	}
	info, err := entry.Info()
	if err != nil {
		return fmt.Errorf("its output %s cannot be read: %w", h.slashedKey(path), err)
	}
	return h.addFile(path, info)
}

func (h *harvest) slashedKey(path string) string { return filepath.ToSlash(h.key(path)) }

func (h *harvest) addFile(path string, info fs.FileInfo) error {
	name := h.slashedKey(path)
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		text, err := h.disk.Readlink(path)
		if err != nil {
			return fmt.Errorf("its output %s cannot be read: %w", name, err)
		}
		return h.add(&messages.StagedFile{Path: name, Link: h.portableLink(path, text)})
	case !info.Mode().IsRegular():
		return fmt.Errorf("its output %s is a pipe, a socket or a device, and only files, folders and links can be staged; have the job remove it", name)
	case info.Size() > messages.MaxFileSize:
		return fmt.Errorf("its output %s is over the limit of %d GiB for a staged file", name, int64(messages.MaxFileSize)>>30)
	}
	return h.add(&messages.StagedFile{Path: name, Size: info.Size(), Executable: info.Mode()&0o100 != 0})
}

// portableLink makes a link relative if it leads into the job's folder by an absolute path, since that folder is about to go.
func (h *harvest) portableLink(path, text string) string {
	if _, inside := within(h.root, filepath.Clean(text)); !inside {
		return text
	}
	relative, err := filepath.Rel(filepath.Dir(path), text)
	if err != nil {
		return text
	}
	return filepath.ToSlash(relative)
}

func (h *harvest) add(file *messages.StagedFile) error {
	const advice = "have the job pack them into an archive, or split it into more jobs"
	h.files = append(h.files, file)
	h.nameBytes += len(file.Path) + len(file.Link) + listingOverhead
	switch {
	case len(h.files) > messages.MaxJobFiles:
		return fmt.Errorf("its outputs hold more than the limit of %d files for a staged job; %s", messages.MaxJobFiles, advice)
	case h.nameBytes > messages.MaxJobFileNames:
		return fmt.Errorf("the list of the files in its outputs is over the limit of %d MiB for a staged job; %s", messages.MaxJobFileNames>>20, advice)
	}
	return nil
}

func (h *harvest) hash(ctx context.Context, file *messages.StagedFile) error {
	source, err := h.disk.Open(filepath.Join(h.root, file.Path))
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	file.Size, err = io.CopyBuffer(hash, ctxio.Reader(ctx, io.LimitReader(source, file.Size)), buffer[:])
	file.Hash = hash.Sum(nil)
	return err
}
