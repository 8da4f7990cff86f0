package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/cluster/internal/process"
)

// Disk is a file system. Its paths are absolute, and its methods do what those of package os do.
type Disk interface {
	Stat(path string) (fs.FileInfo, error)
	Lstat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	Readlink(path string) (string, error)
	Open(path string) (fs.File, error)
	ReadFile(path string) ([]byte, error)
	// Append makes the file if there is none.
	Append(path string, data []byte) error
	// Touch sets the times of a file to the present, by the file system's own clock.
	Touch(path string) error
	MkdirAll(path string) error
	Rename(from, to string) error
	RemoveAll(path string) error
	Now() time.Time
}

// Local is the file system of this machine.
var Local Disk = local{}

type local struct{}

func (local) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (local) Lstat(path string) (fs.FileInfo, error)     { return os.Lstat(path) }
func (local) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func (local) Readlink(path string) (string, error)       { return os.Readlink(path) }
func (local) MkdirAll(path string) error                 { return os.MkdirAll(path, 0o777) }
func (local) Rename(from, to string) error               { return os.Rename(from, to) }
func (local) RemoveAll(path string) error                { return os.RemoveAll(path) }
func (local) Now() time.Time                             { return time.Now() }

func (local) Touch(path string) error { return process.Touch(path) }

// Open does not block on a pipe that has taken a file's place. The flag also saves package os four calls for each file.
func (local) Open(path string) (fs.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (l local) ReadFile(path string) ([]byte, error) {
	file, err := l.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

func (local) Append(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// stamp is what a file's metadata says of its content.
type stamp struct {
	size              int64
	inode             uint64
	modified, changed int64
}

// stampOf takes the time of modification for that of the last change where the system does not give both.
func stampOf(info fs.FileInfo) stamp {
	s := stamp{size: info.Size(), modified: info.ModTime().UnixNano()}
	s.changed = s.modified
	addSystemFields(&s, info)
	return s
}

// tick bounds how long a file's times may stay the same while it is written to. A time with no fraction of a second shows a
// file system that keeps none.
func (s stamp) tick() time.Duration {
	if s.changed%int64(time.Second) == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

// trustedFrom is the time after which any write gives the file another stamp.
func (s stamp) trustedFrom() time.Time { return time.Unix(0, s.changed).Add(s.tick()) }
