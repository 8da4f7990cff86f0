package files

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// content is what was found at a path: a file, a link, or a folder with all that is in it.
type content struct {
	hash digest
	// writes differs after a file has been written to, even if it was given its old bytes back.
	writes int64
	// touches differs after anything has been done to a file, and attributes if that was to its mode or its hard links.
	touches, attributes int64
	// changed is the time of the latest change, in nanoseconds of the file system's clock.
	changed int64
	folder  bool
	// links says that the walk came upon a symbolic link.
	links bool
	// entries counts what lies directly in a folder.
	entries int
}

// walk reads the content at paths.
type walk struct {
	project
	ctx context.Context
	// follow says that a link stands for what it leads to, as it does for a job that reads it. Otherwise it stands for its
	// own text.
	follow bool
	// skip, if set, leaves entries of folders out.
	skip func(path string) bool
	// check, if set, is given what lies in folders, and ends the walk with an error.
	check func(path string, found content) error
	// onlyTimes leaves the hashes of files out, and reads none.
	onlyTimes bool
	// above holds the folders on the way down, to notice a link that leads back to one.
	above []fs.FileInfo
}

func (w walk) at(path string) (content, error) {
	if w.ctx.Err() != nil {
		return content{}, context.Cause(w.ctx)
	}
	info, err := w.disk.Lstat(path)
	if err != nil {
		return content{}, err
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return w.of(path, info)
	}
	found, err := w.link(path, info)
	found.links = true
	return found, err
}

func (w walk) link(path string, info fs.FileInfo) (content, error) {
	if w.follow {
		target, err := w.disk.Stat(path)
		if err != nil && len(w.above) == 0 {
			return content{}, err
		}
		// A broken or circular link in a folder is only text.
		if err == nil && !slices.ContainsFunc(w.above, func(folder fs.FileInfo) bool { return os.SameFile(folder, target) }) {
			return w.of(path, target)
		}
	}
	text, err := w.disk.Readlink(path)
	return content{hash: hashOf("link", text), changed: stampOf(info).changed}, err
}

func (w walk) of(path string, info fs.FileInfo) (found content, err error) {
	s := stampOf(info)
	found.changed = s.changed
	switch {
	case info.IsDir():
		return w.folder(path, info)
	case !info.Mode().IsRegular():
		// Reading a pipe or a device could take for ever, and would take its bytes from the job.
		found.hash = hashOf("special", info.Mode().Type().String())
	case !w.onlyTimes:
		found.writes = s.modified + int64(s.inode)
		found.touches = s.changed
		found.attributes = int64(info.Mode())<<32 + hardLinks(info)
		found.hash, err = w.hashFile(w.ctx, path, info)
	}
	return found, err
}

func (w walk) folder(path string, info fs.FileInfo) (content, error) {
	entries, err := w.disk.ReadDir(path)
	if err != nil {
		return content{}, err
	}
	found := content{folder: true, changed: stampOf(info).changed, entries: len(entries)}
	w.above = append(slices.Clip(w.above), info)
	sum := newHasher("folder")
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if w.skip != nil && w.skip(child) {
			continue
		}
		inner, err := w.at(child)
		if err == nil && w.check != nil {
			err = w.check(child, inner)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return content{}, err
		}
		sum.add(entry.Name(), string(inner.hash[:]))
		found.writes += inner.writes
		found.touches += inner.touches
		found.attributes += inner.attributes
		found.changed = max(found.changed, inner.changed)
		found.links = found.links || inner.links
	}
	found.hash = sum.digest()
	return found, nil
}

// hasher hashes a list of texts, so that no two lists give the same bytes.
type hasher struct{ hash hash.Hash }

func newHasher(texts ...string) hasher {
	h := hasher{sha256.New()}
	h.add(texts...)
	return h
}

func (h hasher) add(texts ...string) {
	var buffer []byte
	for _, text := range texts {
		buffer = append(binary.AppendUvarint(buffer[:0], uint64(len(text))), text...)
		h.hash.Write(buffer)
	}
}

func (h hasher) digest() (sum digest) {
	h.hash.Sum(sum[:0])
	return sum
}

func hashOf(texts ...string) digest { return newHasher(texts...).digest() }
