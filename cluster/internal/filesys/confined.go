package filesys

import (
	"errors"
	"os"
	"syscall"
)

// Confine gives this machine's disk, with writes that cannot leave one folder.
func Confine(dir *os.Root) Disk { return confined{dir: dir} }

type confined struct {
	local
	dir *os.Root
}

func (c confined) inside(path string) string {
	name, _ := Within(c.dir.Name(), path)
	return name
}

func (c confined) MkdirAll(path string) error   { return c.dir.MkdirAll(c.inside(path), 0o777) }
func (c confined) RemoveAll(path string) error  { return c.dir.RemoveAll(c.inside(path)) }
func (c confined) Rename(from, to string) error { return c.dir.Rename(c.inside(from), c.inside(to)) }
func (c confined) Touch(path string) error      { return c.dir.Chtimes(c.inside(path), c.Now(), c.Now()) }

func (c confined) Append(path string, data []byte) error {
	file, err := c.dir.OpenFile(c.inside(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
