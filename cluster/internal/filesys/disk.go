// Package filesys is a file system that may be real or simulated, and what can be told of its paths, links and metadata.
package filesys

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/cluster/internal/process"
)

// Disk is a file system. Its paths are absolute, and its methods do what those of package os do. It gains no methods:
// what only some disks can do is an interface of its own, as in package io/fs.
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

func (local) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

func (local) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }

func (local) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (local) Readlink(path string) (string, error) { return os.Readlink(path) }

func (local) MkdirAll(path string) error { return os.MkdirAll(path, 0o777) }

func (local) Rename(from, to string) error { return os.Rename(from, to) }

func (local) RemoveAll(path string) error { return os.RemoveAll(path) }

func (local) Now() time.Time { return time.Now() }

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
