//go:build unix

package process

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// hostPipe is the host's end of a pipe to or from a helper. It waits in Go's poller as an [os.File] does, and differs
// only in using ReadAtOnce and WriteAtOnce.
type hostPipe struct{ file *os.File }

func (p hostPipe) read(buffer []byte) (n int, err error) {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	waitErr := raw.Read(func(fd uintptr) (done bool) {
		n, err = ReadAtOnce(int(fd), buffer)
		return err != unix.EAGAIN
	})
	switch {
	case waitErr != nil:
		return 0, waitErr
	case n == 0:
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (p hostPipe) write(data []byte) error {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return err
	}
	written := 0
	// Whatever goes wrong here goes wrong again below, where package os knows how to wait or what to call it.
	_ = raw.Control(func(fd uintptr) { written, _ = WriteAtOnce(int(fd), data) })
	if written == len(data) {
		return nil
	}
	_, err = p.file.Write(data[max(written, 0):])
	return err
}
