package submission

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cmd/muster/internal/warnings"
)

// writerHeadStart is how many milliseconds the program before Muster in a pipeline has to write its first bytes.
const writerHeadStart = 100

var (
	shells = []string{"sh", "dash", "bash", "zsh", "ksh", "mksh", "fish", "busybox"}
	// wrappers start a command and leave their input to it.
	wrappers = []string{"timeout", "time", "sudo", "go", "flock", "strace", "coreutils"}
	// readsInput matches what in a script would take its input.
	readsInput = regexp.MustCompile(`\b(read|mapfile|readarray)\b|\$\(cat\)`)
)

func pipeInput(pipe *os.File, info os.FileInfo) warnings.Input {
	caller := callerOf(process(os.Getppid()))
	isShell := slices.Contains(shells, caller.program())
	wait := 0
	switch isShared := caller.hasInput(info); {
	case isShared && (!isShell || caller.mayReadInput()):
		return warnings.OpenInput
	case isShell && !isShared:
		// Only a shell's pipeline is worth the wait. Other programs leave a pipe open and empty for no reason.
		wait = writerHeadStart
	}
	polled := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}
	_, err := unix.Poll(polled, wait)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Poll(polled, wait)
	}
	switch events := polled[0].Revents; {
	case events&unix.POLLIN != 0:
		return warnings.WaitingInput
	case events&unix.POLLHUP != 0:
		return warnings.NoInput
	}
	return warnings.OpenInput
}

// A process is known by its id. Whatever cannot be read of it counts as empty.
type process int

func (p process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

func (p process) program() string {
	program, _ := os.Readlink(p.path("exe"))
	return filepath.Base(program)
}

// callerOf gives the first process that is no wrapper, from this one upwards.
func callerOf(p process) process {
	for slices.Contains(wrappers, p.program()) {
		p = p.parent()
	}
	return p
}

func (p process) parent() process {
	_, rest, _ := strings.Cut(startOf(p.path("status")), "\nPPid:\t")
	line, _, _ := strings.Cut(rest, "\n")
	id, _ := strconv.Atoi(line)
	return process(id)
}

func (p process) hasInput(pipe os.FileInfo) bool {
	theirs, err := os.Stat(p.path("fd/0"))
	return err == nil && os.SameFile(pipe, theirs)
}

// mayReadInput reports whether a shell may be reading its input in a loop. Only its script can show that it is not.
func (p process) mayReadInput() bool {
	// A subshell has closed the script, and is known by having the command line of its parent.
	commandLine := startOf(p.path("cmdline"))
	for commandLine != "" && startOf(p.parent().path("cmdline")) == commandLine {
		p = p.parent()
	}
	// Bash keeps its script open as descriptor 255, and dash as 10.
	script := startOf(p.path("fd/255")) + startOf(p.path("fd/10"))
	if _, given, found := strings.Cut(commandLine, "\x00-c\x00"); found {
		script = given
	}
	return script == "" || readsInput.MatchString(script)
}

// startOf returns the first megabyte of a regular file. Anything else is left unread, because it may be a stream
// that another process needs to read.
func startOf(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return string(text)
}
