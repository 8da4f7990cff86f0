package raftlog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/disk"
)

const segmentPrefix = "log-"

// Options say how to open a log.
type Options struct {
	// SegmentBytes is the size past which a new segment starts.
	SegmentBytes int64
	ReadOnly     bool
	Drive        disk.Drive
}

func segmentPath(dir string, number uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%s%08d", segmentPrefix, number))
}

// Create durably makes an empty log in dir, over whatever an interrupted Create left.
func Create(dir string) error {
	if err := os.WriteFile(segmentPath(dir, 1), nil, disk.FileMode); err != nil {
		return err
	}
	data := controlData{salt: rand.Uint32(), firstSegment: 1, lastSegment: 1}
	if err := disk.WriteFile(filepath.Join(dir, controlName), data.encode()); err != nil {
		return err
	}
	return disk.SyncDir(dir)
}

// IsUnused reports whether the file at path is one that [Create] makes, with nothing recorded in it.
func IsUnused(path string) bool {
	if filepath.Base(path) == controlName {
		data, err := readControl(path)
		return err != nil || data.term == 0
	}
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0 && path == segmentPath(filepath.Dir(path), 1)
}

// Open checks every entry of the log in dir. It gives a [disk.ErrDamaged] if one that was synced is lost.
func Open(dir string, options Options) (*Log, error) {
	data, err := readControl(filepath.Join(dir, controlName))
	if err != nil {
		return nil, err
	}
	absoluteDir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, absoluteDir: absoluteDir, options: options, control: &control{drive: options.Drive, data: data}}
	if err = l.load(); err == nil && !options.ReadOnly {
		err = l.prepareToWrite()
	}
	if err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	return l, nil
}

func (l *Log) load() error {
	data := l.control.read()
	flag := os.O_RDWR
	if l.options.ReadOnly {
		flag = os.O_RDONLY
	}
	for number := data.firstSegment; number <= data.lastSegment; number++ {
		s, err := l.openSegment(number, flag)
		if errors.Is(err, os.ErrNotExist) {
			return disk.Damaged(segmentPath(l.dir, number), os.ErrNotExist)
		} else if err != nil {
			return err
		}
		l.segments = append(l.segments, s)
		err = s.scan(func(h header) {
			if h.kind == raft.LogConfiguration {
				l.configuration = h.index
			}
		})
		if err != nil {
			return err
		}
		if number < data.lastSegment && len(s.offsets) == 0 {
			return s.badRecord(0)
		}
		if n := len(l.segments); n > 1 {
			before := l.segments[n-2]
			if len(s.offsets) == 0 {
				s.first = before.next()
			} else if s.first != before.next() {
				return before.badRecord(before.end)
			}
		}
	}
	if _, last := l.Bounds(); last < data.reached {
		return disk.Damaged(l.tail().file.Name(), fmt.Errorf("the log ends at entry %d of %d", last, data.reached))
	}
	return nil
}

func (l *Log) openSegment(number uint64, flag int) (*segment, error) {
	file, err := os.OpenFile(segmentPath(l.dir, number), flag, disk.FileMode)
	if err != nil {
		return nil, err
	}
	seed := l.control.read().salt + uint32(number)<<16
	return &segment{number: number, drive: l.options.Drive, file: file, seed: seed}, nil
}

func (l *Log) prepareToWrite() (err error) {
	if l.control.file, err = os.OpenFile(filepath.Join(l.dir, controlName), os.O_RDWR, 0); err != nil {
		return err
	}
	// A process that was killed may have written what it had not yet synced.
	if tail := l.tail(); tail.size > 0 {
		if err := errors.Join(l.options.Drive.Sync(tail.file), l.options.Drive.Sync(l.control.file)); err != nil {
			return err
		}
	}
	files, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		digits, ours := strings.CutPrefix(file.Name(), segmentPrefix)
		number, err := strconv.ParseUint(digits, 10, 64)
		if ours && err == nil && (number < l.segments[0].number || number > l.tail().number) {
			_ = os.Remove(filepath.Join(l.dir, file.Name())) // A leftover does no harm.
		}
	}
	return nil
}

// NoteEnd records how far the log reaches, so that a last segment that is found cut short after a crash is not taken
// for a torn append. The entries are safe without the note, so it is not synced, and a failure is ignored.
func (l *Log) NoteEnd() {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, last := l.Bounds()
	c := l.control
	c.mu.Lock()
	defer c.mu.Unlock()
	if next := c.data; next.reached < last && c.failure.Load() == nil {
		next.reached = last
		if _, err := c.drive.WriteAt(c.file, next.encode(), 0); err == nil {
			c.data = next
		}
	}
}

// Close notes how far the log reaches, so that even the loss of its last entry would be noticed.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if !l.options.ReadOnly {
		_, last := l.Bounds()
		// The entries are safe without the note, so a full disk does not fail Close.
		_ = l.control.update(func(d *controlData) { d.reached = last })
	}
	return l.closeFiles()
}

func (l *Log) closeFiles() error {
	err := l.control.close()
	for _, s := range l.segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
