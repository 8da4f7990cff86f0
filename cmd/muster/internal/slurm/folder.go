package slurm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// keptOutputs is how many ended allocations have their output kept.
const keptOutputs = 50

// folder is what a pool shares with its allocations: the workers' token, and their output. Only its owner can enter it.
type folder struct {
	path string
	lock *flock.Flock
}

// openFolder also keeps a second pool of the same name from starting.
func openFolder(path string) (*folder, error) {
	if strings.ContainsAny(path, `%\`) {
		return nil, fmt.Errorf(`Slurm would take the %% or \ in %s for a pattern; give another --shared-dir`, path) //nolint:staticcheck // A name.
	}
	if err := makePrivate(path); err != nil {
		return nil, fmt.Errorf("%w; give a --shared-dir of your own that the nodes can see", err)
	}
	f := &folder{path, flock.New(filepath.Join(path, "lock"))}
	// Some parallel file systems have no locks. Two pools there still count each other's allocations, as Slurm lists them.
	if locked, err := f.lock.TryLock(); err == nil && !locked {
		return nil, fmt.Errorf("a pool with the same flags is already running for this cluster, and holds %s; stop that one first", path)
	}
	return f, nil
}

func makePrivate(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is a link, and not a folder", path)
	}
	// This fails for a folder that another user has made.
	return os.Chmod(path, 0o700)
}

func (f *folder) close() { _ = f.lock.Close() }

func (f *folder) tokenPath() string { return filepath.Join(f.path, "worker.token") }

// putToken replaces the file in one step, since a worker may be reading it.
func (f *folder) putToken(token string) error {
	if present, _ := os.ReadFile(f.tokenPath()); string(present) == token {
		return nil
	}
	file, err := os.CreateTemp(f.path, "token")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(token)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.tokenPath())
}

func (f *folder) removeToken() { _ = os.Remove(f.tokenPath()) }

// outputPattern is for sbatch.
func (f *folder) outputPattern() string { return filepath.Join(f.path, "%j.log") }

func (f *folder) outputPath(id int64) string {
	return filepath.Join(f.path, strconv.FormatInt(id, 10)+".log")
}

// lastOutput gives the end of what an allocation wrote, made harmless.
func (f *folder) lastOutput(id int64) string {
	file, err := os.Open(f.outputPath(id))
	if err != nil {
		return "none; it never started, or its node cannot write to " + f.path + ", which --shared-dir changes"
	}
	defer func() { _ = file.Close() }()
	// This fails for a shorter file, which is then read from its start.
	_, _ = file.Seek(-mostShown, io.SeekEnd)
	text, _ := io.ReadAll(io.LimitReader(file, mostShown))
	return terminal.Lines(target.Redact(strings.TrimSpace(string(text))))
}

// tidy removes the oldest output of the allocations that have ended.
func (f *folder) tidy(isLive func(id int64) bool) {
	entries, _ := os.ReadDir(f.path)
	var ended []int64
	for _, entry := range entries {
		if id, valid := parseID(strings.TrimSuffix(entry.Name(), ".log")); valid && !isLive(id) {
			ended = append(ended, id)
		}
	}
	slices.Sort(ended)
	for _, id := range ended[:max(0, len(ended)-keptOutputs)] {
		_ = os.Remove(f.outputPath(id))
	}
}
