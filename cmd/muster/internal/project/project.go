// Package project keeps the state of a private run with outputs in the folder .muster, beside the workflow file.
//
//	.gitignore  keeps the folder out of version control
//	run.lock    locked while a run lasts; holds its process id
//	run/        the data directory of the latest run
//	outputs/    the workers' records, which this package leaves alone
//
// What may be reused is known from outputs/ alone. So each run starts with an empty data directory, which keeps the folder
// from growing, and gives nothing of an earlier run a chance to start.
package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/shirou/gopsutil/v4/process"
)

// Folder is the name of Muster's folder in a project.
const Folder = ".muster"

const (
	stateName = "run"
	lockName  = "run.lock"
	lockPoll  = 50 * time.Millisecond
)

// ErrNested says that the run which holds the project has started this process, so that waiting for it would never end.
var ErrNested = errors.New("this is a job of the run that holds the project")

// StateDir is the data directory of the project at root.
func StateDir(root string) string { return filepath.Join(root, Folder, stateName) }

// StateIn gives the data directory inside a folder named like [Folder], and reports whether there is one.
func StateIn(folder string) (string, bool) {
	if filepath.Base(folder) != Folder {
		return "", false
	}
	dir := filepath.Join(folder, stateName)
	info, err := os.Stat(dir)
	return dir, err == nil && info.IsDir()
}

// Lock waits until no other run holds the project at root, and then holds it until unlock is called or the process ends. If
// it has to wait, it first calls waiting with the other's process id, which is zero if that is not known.
func Lock(ctx context.Context, root string, waiting func(holder int)) (unlock func(), err error) {
	folder := filepath.Join(root, Folder)
	if err := Prepare(folder); err != nil {
		return nil, err
	}
	// NFS locks only a file that is open for writing.
	lock := flock.New(filepath.Join(folder, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		holder := holderOf(lock.Path())
		if isAncestor(ctx, holder) {
			return nil, ErrNested
		}
		waiting(holder)
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	// Windows refuses to write to a locked file, and the lock holds without the id.
	_ = os.WriteFile(lock.Path(), []byte(strconv.Itoa(os.Getpid())), 0o666)
	return func() { _ = lock.Close() }, nil
}

// Prepare makes a project's [Folder], if it is missing.
func Prepare(folder string) error {
	err := os.MkdirAll(folder, 0o777)
	if err == nil {
		ignore := filepath.Join(folder, ".gitignore")
		if _, err = os.Lstat(ignore); errors.Is(err, fs.ErrNotExist) {
			err = os.WriteFile(ignore, []byte("*\n"), 0o666)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot keep track of the outputs in %s: %w; run from a folder that you may write to, with the workflow file in it", folder, err)
	}
	return nil
}

func holderOf(lockPath string) int {
	text, _ := os.ReadFile(lockPath)
	pid, _ := strconv.Atoi(string(text))
	return pid
}

func isAncestor(ctx context.Context, pid int) bool {
	// The bound is for Windows, where the id of a parent that has ended may be given to its own descendant.
	const mostAncestors = 100
	ancestor := int32(os.Getppid())
	for range mostAncestors {
		if ancestor == 0 {
			return false
		}
		if int(ancestor) == pid {
			return true
		}
		// An ancestor that cannot be looked up gives zero, which ends the search.
		ancestor, _ = (&process.Process{Pid: ancestor}).PpidWithContext(ctx)
	}
	return false
}
