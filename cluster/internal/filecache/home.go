package filecache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// A cache directory may hold anything, and serve several workers. Each worker locks a numbered folder in it, its home, and
// touches nothing outside that. A folder without the lock file is not Muster's, whatever its name.
const (
	workerPrefix  = "muster-worker-"
	privatePrefix = "muster-private-"
	lockName      = "muster-cache.lock"
	// filesName holds the cached files, and scratchName all that does not outlast its worker.
	filesName   = "files"
	scratchName = "scratch"
	// tagName tells backup programs to pass the folder over.
	tagName = "CACHEDIR.TAG"
	tagText = "Signature: 8a477f597d28d172789f06886806bc55\n"

	maxHomes = 1024
)

var errTaken = errors.New("the folder is somebody else's")

type home struct {
	path string
	lock *flock.Flock
}

// directories lists where a cache may lie, the best place first.
func (c Config) directories() []string {
	if c.Dir != "" {
		return []string{c.Dir}
	}
	temporary := filepath.Join(os.TempDir(), "muster-cache-"+strconv.Itoa(os.Getuid()))
	if user, err := os.UserCacheDir(); err == nil {
		return []string{filepath.Join(user, "muster"), temporary}
	}
	return []string{temporary}
}

func findHome(config Config) (h *home, err error) {
	for _, dir := range config.directories() {
		if h, err = findHomeIn(dir, config); err == nil {
			return h, nil
		}
	}
	return nil, err
}

func findHomeIn(dir string, config Config) (*home, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if config.Dir == "" && !isOwnFolder(dir) {
		return nil, fmt.Errorf("%s belongs to another user, or is a link", dir)
	}
	// Jobs see their folders without links, and so must whatever compares their paths.
	dir, err := resolve(dir)
	if err != nil {
		return nil, err
	}
	prefix := workerPrefix
	if config.Private {
		prefix = privatePrefix
	}
	for n := 1; n <= maxHomes; n++ {
		h, err := claim(filepath.Join(dir, prefix+strconv.Itoa(n)))
		if !errors.Is(err, errTaken) {
			return h, err
		}
	}
	return nil, fmt.Errorf("%s is used by more than the limit of %d workers", dir, maxHomes)
}

func resolve(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// claim makes a home if there is none, and locks it.
func claim(path string) (*home, error) {
	err := os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrExist) && !isHome(path) {
		return nil, errTaken
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	h, err := lockHome(path)
	if err != nil {
		return nil, err
	}
	if err := h.furnish(); err != nil {
		h.unlock()
		return nil, err
	}
	return h, nil
}

func isHome(path string) bool {
	_, err := os.Lstat(filepath.Join(path, lockName))
	return err == nil && isOwnFolder(path)
}

func lockHome(path string) (*home, error) {
	// A network file system locks only a file that is open for writing.
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	} else if !locked {
		return nil, errTaken
	}
	return &home{path, lock}, nil
}

func (h *home) furnish() error {
	// Nothing depends on the tag, so a full disk is left to show itself later, when files can be evicted.
	_ = os.WriteFile(filepath.Join(h.path, tagName), []byte(tagText), 0o600)
	return errors.Join(os.MkdirAll(h.files(), 0o700), os.MkdirAll(h.scratch(), 0o700))
}

func (h *home) files() string   { return filepath.Join(h.path, filesName) }
func (h *home) scratch() string { return filepath.Join(h.path, scratchName) }
func (h *home) unlock()         { _ = h.lock.Unlock() }

// restore makes the home again if it was deleted, as a folder of caches may be at any time.
func (h *home) restore() error {
	if isHome(h.path) {
		return h.furnish()
	}
	if err := os.MkdirAll(h.path, 0o700); err != nil {
		return err
	}
	if !isOwnFolder(h.path) {
		return errTaken
	}
	again, err := lockHome(h.path)
	if err != nil {
		return err
	}
	h.unlock()
	h.lock = again.lock
	return h.furnish()
}

// clear removes what does not outlast a worker. Whatever resists is tried again the next time.
func (h *home) clear() {
	entries, _ := os.ReadDir(h.scratch())
	for _, entry := range entries {
		_ = RemoveTree(filepath.Join(h.scratch(), entry.Name()))
	}
	if h.isPrivate() {
		_ = os.RemoveAll(h.files())
		_ = os.Mkdir(h.files(), 0o700)
	}
}

func (h *home) isPrivate() bool { return strings.HasPrefix(filepath.Base(h.path), privatePrefix) }

// Sweep removes what workers that crashed have left in a cache directory. It makes nothing.
func Sweep(config Config) {
	for _, dir := range config.directories() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, workerPrefix) || strings.HasPrefix(name, privatePrefix) {
				sweepHome(filepath.Join(dir, name))
			}
		}
	}
}

// WasUsed reports whether a worker has kept files in the cache directory before.
func WasUsed(config Config) bool {
	return !config.Private && slices.ContainsFunc(config.directories(), func(dir string) bool {
		return isHome(filepath.Join(dir, workerPrefix+"1"))
	})
}

func sweepHome(path string) {
	// A home is locked only if there is something to do, because a worker that starts meanwhile would take another.
	h := &home{path: path}
	if isEmpty(h.scratch()) && (!h.isPrivate() || isEmpty(h.files())) || !isHome(path) {
		return
	}
	if h, err := lockHome(path); err == nil {
		h.clear()
		h.unlock()
	}
}

func isEmpty(path string) bool {
	folder, err := os.Open(path)
	if err != nil {
		return true
	}
	defer func() { _ = folder.Close() }()
	names, _ := folder.Readdirnames(1)
	return len(names) == 0
}

// RemoveTree is [os.RemoveAll] that also removes folders which a job has made read-only.
func RemoveTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
