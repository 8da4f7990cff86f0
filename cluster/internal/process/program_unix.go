//go:build unix

package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// defaultPath is searched when a command has no PATH.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

var errNotFound = errors.New("program not found")

// program finds the file that a command names, and explains why it does not start.
type program struct {
	name string
	dir  string // the command's working directory
	path string // what to execute from dir
}

func searchPath(env []string) string {
	for _, entry := range env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			return path
		}
	}
	return defaultPath
}

// locate sets path as execvp would. If all the files of that name lack permission it picks the first, for exec to refuse.
func (p *program) locate(searchPath string) error {
	if strings.Contains(p.name, "/") {
		p.path = p.name
		return nil
	}
	for dir := range strings.SplitSeq(searchPath, ":") {
		candidate := cmp.Or(dir, ".") + "/" + p.name
		var info unix.Stat_t
		if unix.Stat(p.absolute(candidate), &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if unix.Access(p.absolute(candidate), unix.X_OK) == nil {
			p.path = candidate
			return nil
		}
		p.path = cmp.Or(p.path, candidate)
	}
	if p.path != "" {
		return nil
	}
	if err := p.checkDir(); err != nil {
		return err
	}
	if info, err := os.Stat(p.absolute(p.name)); err == nil && info.Mode().IsRegular() {
		return fmt.Errorf("%q: %w in PATH; for the file in the working directory, write %q", p.name, errNotFound, "./"+p.name)
	}
	return fmt.Errorf("%.200q: %w in PATH%s", p.name, errNotFound, p.advice())
}

// advice returns a hint if the name looks like a whole command line given as one word, which GNU parallel allows.
func (p *program) advice() string {
	if strings.Contains(p.name, " ") {
		return "; no shell reads the command, so give its words separately or use --shell (shell: in a workflow file)"
	}
	return ""
}

func (p *program) absolute(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return p.dir + "/" + path
}

func (p *program) checkDir() error {
	// The trailing dot makes the system ask for a directory that may be entered.
	switch err := unix.Access(p.dir+"/.", unix.X_OK); err {
	case nil:
		return nil
	case unix.ENOENT:
		return fmt.Errorf("working directory %q does not exist", p.dir)
	default:
		return fmt.Errorf("working directory %q: %w", p.dir, err)
	}
}

// explain turns exec's error number, which may be about the directory, the program or its interpreter, into the cause.
func (p *program) explain(cause error) error {
	if err := p.checkDir(); err != nil {
		return err
	}
	file := p.absolute(p.path)
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("%q: %w (no such file)%s", p.name, errNotFound, p.advice())
	case err != nil:
		return fmt.Errorf("%.200q: %w", p.name, cause)
	case info.IsDir():
		return fmt.Errorf("%q is a directory, not a program", p.path)
	case !info.Mode().IsRegular() || unix.Access(file, unix.X_OK) != nil:
		return fmt.Errorf("%q is not executable (permission denied)", p.path)
	case cause == unix.ENOEXEC:
		return fmt.Errorf("%q is not a program for this machine (%w)", p.path, cause)
	}

	interpreter := p.interpreter()
	switch {
	case strings.HasSuffix(interpreter, "\r"):
		return fmt.Errorf("%q: bad interpreter %q: the script has Windows line endings", p.path, interpreter)
	case interpreter != "" && (cause == unix.ENOENT || cause == unix.EACCES || cause == unix.ENOTDIR):
		return fmt.Errorf("%q: bad interpreter %q: %w", p.path, interpreter, cause)
	case cause == unix.ENOENT:
		return fmt.Errorf("%q needs a dynamic loader that this machine lacks", p.path)
	}
	return fmt.Errorf("%q: %w", p.path, cause)
}

// obstacle says what exec's error number is about.
func (p *program) obstacle(cause error) Obstacle {
	if p.checkDir() != nil {
		return BadDirectory
	}
	switch cause {
	case unix.ENOENT, unix.ENOTDIR, unix.EISDIR, unix.ELOOP, unix.ENAMETOOLONG, unix.EACCES, unix.EPERM, unix.ENOEXEC:
		return BadProgram
	}
	return BadMachine
}

// isText tells a script with no #! line from a binary for another machine, the way shells do.
func (p *program) isText() bool { return bytes.IndexByte(p.firstLine(), 0) < 0 }

func (p *program) interpreter() string {
	line, ok := bytes.CutPrefix(p.firstLine(), []byte("#!"))
	words := bytes.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if !ok || len(words) == 0 {
		return ""
	}
	return string(words[0])
}

func (p *program) firstLine() []byte {
	f, err := os.Open(p.absolute(p.path))
	if err != nil {
		return nil
	}
	defer closeFiles(f)
	head := make([]byte, 256)
	n, _ := f.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return line
}
