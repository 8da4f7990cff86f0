//go:build unix

package process

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// spawner starts a helper's commands.
type spawner struct {
	base  environment
	input input
	null  int
	// connected says that the command's output goes straight to the host, on descriptors that the helper has inherited.
	connected bool
}

// child is a started main process, which leads a process group of its own, and its output.
type child struct {
	pid            int
	stdout, stderr pipe
}

func (s *spawner) open() (err error) {
	if s.null, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	return nil
}

func (s *spawner) spawn(spec Spec) (child, error) {
	env := s.base.with(append([]string{"PWD=" + spec.Dir}, spec.Env...))
	program := program{name: spec.Args[0], dir: spec.Dir}
	if err := program.locate(searchPath(env)); err != nil {
		return child{}, obstructed{err, program.obstacle(unix.ENOENT)}
	}
	stdin, err := s.input.descriptor(s.null)
	if err != nil {
		return child{}, fmt.Errorf("cannot store the command's input: %w", err)
	}
	var c child
	if err := c.openPipes(); err != nil {
		return child{}, fmt.Errorf("cannot make a pipe for the command's output: %w", err)
	}

	attr := &syscall.ProcAttr{
		Dir:   spec.Dir,
		Env:   env,
		Files: []uintptr{uintptr(stdin), uintptr(c.stdout.write), uintptr(c.stderr.write)},
		Sys:   commandAttributes(),
	}
	if s.connected {
		attr.Files = attr.Files[:1]
		for fd := firstConnectedFD; fd < firstConnectedFD+ConnectedFiles; fd++ {
			attr.Files = append(attr.Files, uintptr(fd))
			// The host sees the end of a pipe only if the command is alone in holding it.
			defer func() { _ = unix.Close(fd) }()
		}
	}
	c.pid, err = syscall.ForkExec(program.path, spec.Args, attr)
	if err == syscall.ENOEXEC && program.isText() {
		c.pid, err = syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", "--", program.path}, spec.Args[1:]), attr)
	}
	if err == nil {
		return c, nil
	}
	c.closePipes()
	if err == syscall.E2BIG {
		return child{}, obstructed{tooLong(program.name, stringBytes(spec.Args)+stringBytes(env)), NoObstacle}
	}
	return child{}, obstructed{program.explain(err), program.obstacle(err)}
}

func (c *child) openPipes() (err error) {
	if c.stdout, err = newPipe(); err != nil {
		return err
	}
	if c.stderr, err = newPipe(); err != nil {
		c.stdout.close()
	}
	return err
}

// closePipes is not called until the command is over. While the helper also holds the writing ends, the pipes never
// report end of file, which would only cause two more wake-ups before the exit.
func (c *child) closePipes() {
	c.stdout.close()
	c.stderr.close()
}

// pipe is closed on exec, and its reading end does not block.
type pipe struct{ read, write int }

func newPipe() (pipe, error) {
	var fds [2]int
	if err := pipeClosedOnExec(fds[:]); err != nil {
		return pipe{}, err
	}
	p := pipe{read: fds[0], write: fds[1]}
	if _, err := unix.FcntlInt(uintptr(p.read), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
		p.close()
		return pipe{}, err
	}
	return p, nil
}

func (p pipe) close() {
	_ = unix.Close(p.read)
	_ = unix.Close(p.write)
}

// input gathers a command's stdin in a file with no name. That keeps it out of the helper's memory, and needs no
// feeding while the command runs.
type input struct {
	file *os.File
	size int64
	err  error
}

func (in *input) add(data []byte) {
	if in.file == nil && in.err == nil {
		in.file, in.err = namelessFile()
	}
	if in.err == nil {
		_, in.err = in.file.WriteAt(data, in.size)
		in.size += int64(len(data))
	}
}

func (in *input) descriptor(ifEmpty int) (int, error) {
	if in.file == nil {
		return ifEmpty, in.err
	}
	return int(in.file.Fd()), in.err
}

func (in *input) discard() {
	if in.file != nil {
		closeFiles(in.file)
	}
	*in = input{}
}

func unlinkedTempFile() (*os.File, error) {
	f, err := os.CreateTemp("", "muster-stdin-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

// environment is a list of NAME=value entries in which no name comes twice.
type environment struct {
	entries []string
	index   map[string]int
}

func newEnvironment(entries []string) environment {
	e := environment{entries: environment{}.with(entries), index: map[string]int{}}
	for i, entry := range e.entries {
		e.index[envName(entry)] = i
	}
	return e
}

// with returns the entries with more added; the last of a name wins.
func (e environment) with(more []string) []string {
	merged := append(make([]string, 0, len(e.entries)+len(more)), e.entries...)
	added := map[string]int{}
	for _, entry := range more {
		name := envName(entry)
		if i, ok := e.index[name]; ok {
			merged[i] = entry
		} else if i, ok := added[name]; ok {
			merged[i] = entry
		} else {
			added[name] = len(merged)
			merged = append(merged, entry)
		}
	}
	return merged
}
