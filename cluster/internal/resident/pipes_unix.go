//go:build unix

package resident

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/process"
)

// pipes is the worker's side of a program's four pipes.
type pipes struct {
	stdout, stderr, jobs, answers *end
	// jobsReader is a copy of the program's descriptor 3. It is never read, and shows how much the program has left unread, even
	// after its death.
	jobsReader int
}

// end does not block. It is read and written directly, and waited for in Go's poller.
type end struct {
	fd   int
	file *os.File
	raw  syscall.RawConn
}

// openPipes also returns the program's descriptors 1 to 4.
func openPipes() (*pipes, [process.ConnectedFiles]*os.File, error) {
	p := &pipes{jobsReader: -1}
	var theirs [process.ConnectedFiles]*os.File
	var err error
	for i, ours := range []**end{&p.stdout, &p.stderr, &p.jobs, &p.answers} {
		if *ours, theirs[i], err = openPipe(ours == &p.jobs); err != nil {
			break
		}
		if ours == &p.jobs {
			if p.jobsReader, err = unix.FcntlInt(theirs[i].Fd(), unix.F_DUPFD_CLOEXEC, 0); err != nil {
				break
			}
		}
	}
	if err != nil {
		p.close()
		for _, file := range theirs {
			_ = file.Close()
		}
	}
	return p, theirs, err
}

// openPipe leaves it to the start of the helper to make the program's end block.
func openPipe(toProgram bool) (*end, *os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	if toProgram {
		ours, theirs = theirs, ours
	}
	e := &end{file: ours}
	// These fail only for a file that is closed.
	e.raw, _ = ours.SyscallConn()
	_ = e.raw.Control(func(fd uintptr) { e.fd = int(fd) })
	return e, theirs, nil
}

func (p *pipes) unreadJobs() int { return process.UnreadBytes(p.jobsReader) }

// hasOutput reports false only if both streams are known to be empty.
func (p *pipes) hasOutput() bool {
	set := [2]unix.PollFd{{Fd: int32(p.stdout.fd), Events: unix.POLLIN}, {Fd: int32(p.stderr.fd), Events: unix.POLLIN}}
	err := process.PollBriefly(set[:], 0)
	return err != nil || (set[0].Revents|set[1].Revents)&unix.POLLIN != 0
}

// interrupt ends every wait, now and later.
func (p *pipes) interrupt() {
	for _, e := range []*end{p.stdout, p.stderr, p.jobs, p.answers} {
		_ = e.file.SetDeadline(time.Unix(1, 0)) // The pipe of the jobs may be closed already.
	}
}

func (p *pipes) close() {
	for _, e := range []*end{p.stdout, p.stderr, p.jobs, p.answers} {
		if e != nil {
			e.close()
		}
	}
	_ = unix.Close(p.jobsReader)
}

func (e *end) close()      { _ = e.file.Close() }
func (e *end) unread() int { return process.UnreadBytes(e.fd) }

// read returns the number of bytes, 0 at the end of the pipe, or -1 if there are none for now.
func (e *end) read(buffer []byte) int {
	n, _ := process.ReadAtOnce(e.fd, buffer)
	return n
}

// write returns how many bytes fitted. It has no other way to fail, since the worker also holds the reading end.
func (e *end) write(data []byte) int {
	n, _ := process.WriteAtOnce(e.fd, data)
	return max(n, 0)
}

// follow calls read whenever there may be bytes, until the pipe ends or is interrupted. A short read has emptied the pipe, so
// no second one is spent on learning that.
func (e *end) follow(read func() int) {
	for n := -1; n != 0; {
		err := e.raw.Read(func(uintptr) (done bool) {
			n = read()
			return n == 0 || n == bufferSize
		})
		if err != nil {
			return
		}
	}
}

// whenWritable calls write now, and again whenever there is new room, until it is done or the pipe is interrupted.
func (e *end) whenWritable(write func() (done bool)) {
	_ = e.raw.Write(func(uintptr) bool { return write() })
}
