package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/raftlog"
)

const (
	// A directory keeps the first format, which every release opens, until a record needs a feature.
	firstFormat        = 1
	formatWithFeatures = 2
	formatText         = "muster format %d\nserver %s\n"
	featuresWord       = "features "

	folderName  = "muster-state"
	formatName  = "format"
	lockName    = "lock"
	draftSuffix = ".tmp"

	// Two random ids of 26 characters never match in nearlySameID positions, so ids that do are copies of one.
	nearlySameID = 16

	// readerWait is how long a node that is starting waits for commands that only read.
	readerWait = 5 * time.Second
)

// directory is the locked folder that holds the store's files.
type directory struct {
	root, path string
	lock       *flock.Flock
	readOnly   bool
	serverID   string
	// named says that the lock file names this process.
	named bool

	// mu guards features, which are those that the format file lists.
	mu       sync.Mutex
	features []string
}

// Path is the folder of a data directory that holds the store's files.
func Path(root string) string { return filepath.Join(root, folderName) }

func newDirectory(root string, flag int) *directory {
	d := &directory{root: root, path: Path(root), readOnly: flag == os.O_RDONLY}
	d.lock = flock.New(d.file(lockName), flock.SetFlag(flag), flock.SetPermissions(disk.FileMode))
	return d
}

func (d *directory) file(name string) string { return filepath.Join(d.path, name) }

func openDirectory(root string) (*directory, error) {
	if root == "" {
		return nil, errors.New("no data directory was given")
	}
	d := newDirectory(root, os.O_CREATE|os.O_RDWR)
	if err := disk.MakeDir(d.path); err != nil {
		return nil, fmt.Errorf("cannot use %s as a data directory: %w", root, err)
	}
	// A folder that is not ours is refused before a lock file is put in it.
	if _, err := os.Stat(d.file(lockName)); err != nil {
		if err := d.readFormat(); err != nil && !errors.Is(err, ErrNoState) {
			return nil, err
		}
	}
	if err := d.lockToWrite(); err != nil {
		return nil, err
	}
	if err := d.checkUnseenHolder(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	err := d.readFormat()
	if errors.Is(err, ErrNoState) {
		err = d.create()
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	// The lock holds without the name, and neither a full disk nor Windows, which refuses to write to a locked file, may
	// keep a node from starting.
	d.named = os.WriteFile(d.file(lockName), thisProcess().line(), disk.FileMode) == nil
	return d, nil
}

func openDirectoryReadOnly(root string) (*directory, error) {
	d := newDirectory(root, os.O_RDONLY)
	// Where there is no lock file, nobody holds it.
	if locked, err := d.lock.TryRLock(); err != nil && !isAbsent(err) {
		return nil, err
	} else if err == nil && !locked {
		return nil, d.lockedError()
	}
	if err := d.checkUnseenHolder(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	if err := d.readFormat(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// lockToWrite takes a lock that ends with the process, on a descriptor that closes on exec.
func (d *directory) lockToWrite() error {
	for start := time.Now(); time.Since(start) < readerWait; time.Sleep(10 * time.Millisecond) {
		if locked, err := d.lock.TryLock(); err != nil {
			return fmt.Errorf("cannot lock %s: %w", d.root, err)
		} else if locked {
			return nil
		}
		if onlyReaders, _ := d.lock.TryRLock(); !onlyReaders {
			return d.lockedError()
		}
		if err := d.lock.Unlock(); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s is %w by a command that is reading it; try again when that ends", d.root, ErrLocked)
}

func (d *directory) lockedError() error {
	return fmt.Errorf("%s is %w by %s; stop it or use another directory", d.root, ErrLocked, readHolder(d.file(lockName)))
}

// hidesLocks is a variable because tests cannot mount a network file system.
var hidesLocks = disk.HidesLocks

// checkUnseenHolder refuses a directory that another machine has not closed, if that machine's lock would not show here. Two
// nodes would otherwise write one log. Nothing can tell whether the other has crashed, so the user has to.
func (d *directory) checkUnseenHolder() error {
	last := readHolder(d.file(lockName))
	if !last.isElsewhere() || !hidesLocks(d.path) {
		return nil
	}
	return fmt.Errorf("%s may be %w by %s, and this file system is mounted so that machines do not see each other's locks; "+
		"stop that process or, if it is gone, delete %s", d.root, ErrLocked, last, d.file(lockName))
}

func (d *directory) readFormat() error {
	text, err := os.ReadFile(d.file(formatName))
	if isAbsent(err) {
		return d.explainMissingFormat()
	} else if err != nil {
		return err
	}
	var version int
	_, err = fmt.Sscanf(string(text), formatText, &version, &d.serverID)
	if version > formatWithFeatures {
		return fmt.Errorf("%s was %w (format %d; this one reads up to %d); upgrade Muster to open it",
			d.root, ErrNewerFormat, version, formatWithFeatures)
	}
	d.features = featuresInFormat(string(text))
	listsFeatures := len(d.features) > 0
	if err != nil || version < firstFormat || listsFeatures != (version == formatWithFeatures) || !strings.HasSuffix(string(text), "\n") {
		return disk.Damaged(d.file(formatName), errors.New("not a format line"))
	}
	return nil
}

// checkID detects damage to the id in the format file, which has no checksum. Ids are random, so one that nearly
// matches a server's id is a damaged copy of it.
func (d *directory) checkID(servers []raft.Server) error {
	for _, server := range servers {
		same := 0
		for i := range min(len(server.ID), len(d.serverID)) {
			if server.ID[i] == d.serverID[i] {
				same++
			}
		}
		if string(server.ID) != d.serverID && same >= nearlySameID {
			return disk.Damaged(d.file(formatName), fmt.Errorf("it should name the server %s", server.ID))
		}
	}
	return nil
}

// explainMissingFormat returns the error for a folder with no format file. That is [ErrNoState] only if the folder
// holds no more than an interrupted first start can leave.
func (d *directory) explainMissingFormat() error {
	files, err := os.ReadDir(d.path)
	if err != nil && !isAbsent(err) {
		return err
	}
	for _, file := range files {
		name := file.Name()
		if name != lockName && name != formatName+draftSuffix && !raftlog.IsUnused(d.file(name)) {
			return disk.Damaged(d.file(formatName), fmt.Errorf("its folder holds %q, so it is either broken or not Muster's", name))
		}
	}
	return fmt.Errorf("there is %w in %s", ErrNoState, d.root)
}

func (d *directory) create() error {
	if err := raftlog.Create(d.path); err != nil {
		return err
	}
	d.serverID = strings.ToLower(rand.Text())
	return d.writeFormat(fmt.Sprintf(formatText, firstFormat, d.serverID))
}

func (d *directory) writeFormat(text string) error {
	draft := d.file(formatName + draftSuffix)
	if err := disk.WriteFile(draft, []byte(text)); err != nil {
		return err
	}
	return disk.Rename(draft, d.file(formatName))
}

func (d *directory) close() error {
	if d.named {
		d.named = false
		// A name that stays does no more harm than after a crash.
		_ = os.Truncate(d.file(lockName), 0)
	}
	return d.lock.Unlock()
}

// withWayOut adds to an [ErrDamaged] what the user can do about it.
func withWayOut(root string, err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w; move %s away, then restore a backup, join the cluster again or start afresh",
		err, Path(root))
}
