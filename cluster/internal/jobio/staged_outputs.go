package jobio

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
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
	slices.SortFunc(h.files, wire.ByPath)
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

func (h *harvest) addOutput(ctx context.Context, o provenance.Output) error {
	if filesys.IsAbsolute(o.Name) {
		found, err := provenance.Walk{Project: h.project, Context: ctx, OnlyTimes: true}.At(o.Path)
		return checkOutput(o, found, err)
	}
	if err := h.checkWay(o); err != nil {
		return err
	}
	info, err := h.project.Disk.Lstat(o.Path)
	if err != nil {
		return checkOutput(o, provenance.Content{}, err)
	}
	if !info.IsDir() {
		if err := checkOutput(o, provenance.Content{}, nil); err != nil {
			return err
		}
		return h.addFile(o.Path, info)
	}
	entries, err := h.project.Disk.ReadDir(o.Path)
	if err := checkOutput(o, provenance.Content{Folder: true, Entries: len(entries)}, err); err != nil {
		return err
	}
	return h.addEntries(ctx, o.Path, entries)
}

// checkWay refuses an output that is reached through a link, which may lead anywhere on the worker.
func (h *harvest) checkWay(o provenance.Output) error {
	for folder := filepath.Dir(o.Path); ; folder = filepath.Dir(folder) {
		if info, err := h.project.Disk.Lstat(folder); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return fmt.Errorf("its output %s lies behind the link %s, and a staged job's links are not followed; make that a folder", o.Name, h.project.Key(folder))
		}
		if folder == h.project.Root {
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
		entries, err := h.project.Disk.ReadDir(path)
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

func (h *harvest) slashedKey(path string) string { return filepath.ToSlash(h.project.Key(path)) }

func (h *harvest) addFile(path string, info fs.FileInfo) error {
	name := h.slashedKey(path)
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		text, err := h.project.Disk.Readlink(path)
		if err != nil {
			return fmt.Errorf("its output %s cannot be read: %w", name, err)
		}
		return h.add(&messages.StagedFile{Path: name, Link: h.portableLink(path, text)})
	case !info.Mode().IsRegular():
		return fmt.Errorf("its output %s is a pipe, a socket or a device, and only files, folders and links can be staged; have the job remove it", name)
	case info.Size() > messages.MaxFileSize:
		return fmt.Errorf("its output %s is over the limit of %d GiB for a staged file", name, int64(messages.MaxFileSize)>>30)
	}
	return h.add(&messages.StagedFile{Path: name, Size: info.Size(), Executable: filesys.IsExecutable(info)})
}

// portableLink makes a link relative if it leads into the job's folder by an absolute path, since that folder is about to go.
func (h *harvest) portableLink(path, text string) string {
	if _, inside := filesys.Within(h.project.Root, filepath.Clean(text)); !inside {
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
	source, err := h.project.Disk.Open(filepath.Join(h.project.Root, file.Path))
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	sum, size, err := provenance.HashAll(ctx, io.LimitReader(source, file.Size))
	file.Hash = sum[:]
	file.Size = size
	return err
}
