package staging

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/cluster/internal/filecache"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// folder is where one staged job runs. Its folders are made first and its links last, so nothing is written through a link.
type folder struct {
	path string
	// made holds the paths of the folders that the job was given, including path. It is nil until that has been made.
	made   map[string]bool
	copies []*filecache.Copy
	// searched says that it has been searched for files that are neither inputs nor outputs.
	searched bool
}

// copiesOf picks the regular files.
func copiesOf(list []*messages.StagedFile) ([]*filecache.Copy, error) {
	var copies []*filecache.Copy
	for _, file := range list {
		if !wire.IsStagedPath(file.Path) || !filepath.IsLocal(file.Path) {
			return nil, fmt.Errorf("%.256q is not a path within the job's folder", file.Path)
		}
		if file.Link != "" || wire.IsFolder(file.Path) {
			continue
		}
		hash, err := wire.ParseHash(file.Hash)
		if err != nil || file.Size < 0 || file.Size > messages.MaxFileSize {
			return nil, fmt.Errorf("the hash or the size of %.256q is not valid", file.Path)
		}
		copies = append(copies, &filecache.Copy{Key: filecache.Key{Hash: hash, Size: file.Size}, Name: file.Path, Executable: file.Executable})
	}
	return copies, nil
}

// layOut makes the folder with the given folders and those of the inputs, and gives the files that are to be put in them.
func (f *folder) layOut(cache *filecache.Cache, folders []string, inputs []*messages.StagedFile) (_ []*filecache.Copy, err error) {
	if f.copies, err = copiesOf(inputs); err != nil {
		return nil, err
	}
	if err := cache.MakeScratch(f.path); err != nil {
		return nil, err
	}
	f.made = map[string]bool{f.path: true}
	for _, path := range folders {
		if err := f.makeFolder(path); err != nil {
			return nil, err
		}
	}
	for _, file := range inputs {
		path := f.locate(file.Path)
		if !wire.IsFolder(file.Path) {
			path = filepath.Dir(path)
		}
		if err := f.makeFolder(path); err != nil {
			return nil, err
		}
	}
	return f.copies, nil
}

func (f *folder) locate(name string) string { return filepath.Join(f.path, name) }

func (f *folder) makeFolder(path string) error {
	if f.made[path] {
		return nil
	}
	if !strings.HasPrefix(path, f.path+string(filepath.Separator)) {
		// An output has an absolute path.
		return os.MkdirAll(path, 0o777)
	}
	if err := f.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	f.made[path] = true
	return os.Mkdir(path, 0o777)
}

func (f *folder) addLinks(inputs []*messages.StagedFile) error {
	for _, file := range inputs {
		if file.Link == "" {
			continue
		}
		if err := os.Symlink(file.Link, f.locate(file.Path)); err != nil {
			return err
		}
	}
	return nil
}

// open is a [transfer.Open] for the outputs.
func (f *folder) open(file transfer.File, offset int64) (io.ReadCloser, error) {
	file.Name = f.locate(file.Name)
	return transfer.OpenPath(file, offset)
}

func (f *folder) remove() error {
	if f.made == nil {
		return nil
	}
	return filecache.RemoveTree(f.path)
}
