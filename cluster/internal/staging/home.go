package staging

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/filecache"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// maxListings is between how many steps a program can alternate without asking the leader for their inputs again.
const maxListings = 8

// Home is the folder of a resident program, which serves one [Turn] at a time. It holds the inputs of the latest job and of no
// other, beside whatever the program has put there itself. The zero value has no folder yet.
type Home struct {
	cache *filecache.Cache
	path  string
	// held has the inputs by their paths, and is nil until the folder has been made. folders has the paths that were made for them.
	held    map[string]heldInput
	folders map[string]bool
	// spoiled says that the folder may hold what it should not.
	spoiled bool
	// searched says that the user has been told of the files that the program leaves here.
	searched bool

	// readyFor, if set, names the common files that the folder holds. The command is how a process starts in it.
	readyFor []byte
	command  Command
	listings map[string]*wire.OpenJobResponse
}

// heldInput has a copy only if it is a regular file.
type heldInput struct {
	*messages.StagedFile
	copy *filecache.Copy
}

// Doubt has the next job look at the folder, even if it has the same files as the last.
func (h *Home) Doubt() { h.readyFor = nil }

// IsUsable reports whether a process that runs in the folder can go on there. If not, it must end before [Home.Clear].
func (h *Home) IsUsable() bool {
	if h.held == nil {
		return true
	}
	_, err := os.Lstat(h.path)
	return err == nil && !h.spoiled
}

// Clear removes the folder, in which nothing may still be running. The next job makes it anew.
func (h *Home) Clear() error {
	if h.held == nil {
		return nil
	}
	h.keepSpares(slices.Collect(maps.Values(h.held)))
	if err := filecache.RemoveTree(h.path); err != nil {
		h.spoiled = true
		return err
	}
	*h = Home{cache: h.cache, path: h.path, listings: h.listings}
	return nil
}

func (h *Home) keepListing(name []byte, listing *wire.OpenJobResponse) {
	if h.listings == nil || len(h.listings) >= maxListings {
		h.listings = map[string]*wire.OpenJobResponse{}
	}
	h.listings[string(name)] = listing
}

func (h *Home) keepSpares(inputs []heldInput) { h.cache.Hold(h.path, copiesAmong(inputs)).TakeBack() }

func copiesAmong(inputs []heldInput) (copies []*filecache.Copy) {
	for _, input := range inputs {
		if input.copy != nil {
			copies = append(copies, input.copy)
		}
	}
	return copies
}

// makeWay leaves in the folder only those of its inputs that are wanted and intact. It clears the paths of the outputs and of
// the inputs that are lacking, makes the folders for both, and gives those inputs.
func (h *Home) makeWay(inputs []*messages.StagedFile, outputs, folders []string) (lacking []*messages.StagedFile, err error) {
	if h.held == nil {
		if err := h.cache.MakeScratch(h.path); err != nil {
			return nil, err
		}
		h.held = map[string]heldInput{}
	}
	unwanted := h.held
	h.held = make(map[string]heldInput, len(inputs))
	for _, file := range inputs {
		if held, found := unwanted[file.Path]; found && h.isIntact(held, file) {
			h.held[file.Path] = held
			delete(unwanted, file.Path)
		} else if !wire.IsFolder(file.Path) {
			lacking = append(lacking, file)
		}
	}
	h.keepSpares(slices.Collect(maps.Values(unwanted)))
	if err := h.remove(slices.Collect(maps.Keys(unwanted))); err != nil {
		return nil, err
	}
	if err := h.remove(outputs); err != nil {
		return nil, err
	}
	if err := h.makeFolders(inputs, folders); err != nil {
		return nil, err
	}
	names := make([]string, len(lacking))
	for i, file := range lacking {
		names[i] = file.Path
	}
	return lacking, h.remove(names)
}

func (h *Home) isIntact(held heldInput, wanted *messages.StagedFile) bool {
	if !bytes.Equal(held.Hash, wanted.Hash) || held.Link != wanted.Link || held.Executable != wanted.Executable {
		return false
	}
	place := filepath.Join(h.path, held.Path)
	if held.copy == nil {
		text, err := os.Readlink(place)
		return err == nil && text == held.Link
	}
	info, err := os.Lstat(place)
	if err != nil {
		return false
	}
	stamp := filesys.StampOf(info)
	return !stamp.WrittenSince(held.copy.Stamp)
}

// remove removes what is at some paths. The program may have put a link on the way to one, which must not lead the removal outside.
func (h *Home) remove(names []string) error {
	if len(names) == 0 {
		return nil
	}
	root, err := os.OpenRoot(h.path)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, name := range names {
		if _, err := root.Lstat(name); err != nil {
			continue
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	return nil
}

// makeFolders also removes the folders that only earlier jobs needed, unless the program has put something in them.
func (h *Home) makeFolders(inputs []*messages.StagedFile, folders []string) error {
	earlier := h.folders
	h.folders = map[string]bool{h.path: true}
	for _, file := range inputs {
		if err := h.makeFolder(filepath.Join(h.path, path.Dir(file.Path))); err != nil {
			return err
		}
	}
	for _, folder := range folders {
		if err := h.makeFolder(folder); err != nil {
			return err
		}
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(earlier))) {
		if !h.folders[folder] {
			removeIfEmpty(folder)
		}
	}
	return nil
}

func removeIfEmpty(folder string) {
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		_ = os.Remove(folder)
	}
}

// makeFolder replaces anything else that is at the path, so that nothing is written through a link.
func (h *Home) makeFolder(folder string) error {
	if h.folders[folder] {
		return nil
	}
	if !strings.HasPrefix(folder, h.path+string(filepath.Separator)) {
		// An output has an absolute path.
		return os.MkdirAll(folder, 0o777)
	}
	if err := h.makeFolder(filepath.Dir(folder)); err != nil {
		return err
	}
	h.folders[folder] = true
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		return nil
	}
	if err := os.Remove(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Mkdir(folder, 0o777)
}

// note records inputs that have been put in place. The copies are those of the regular files among them, in the same order.
func (h *Home) note(placed []*messages.StagedFile, copies []*filecache.Copy) {
	for _, file := range placed {
		held := heldInput{StagedFile: file}
		if file.Link == "" {
			held.copy = copies[0]
			copies = copies[1:]
		}
		h.held[file.Path] = held
	}
}
