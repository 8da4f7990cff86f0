//go:build unix

package process

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A helper boots with the pipe of its reports as its standard error, and writes readyMark there once it can serve. So
// the host knows that a helper which died earlier had started no command, and learns the cause from the last words of
// Go's runtime, which would otherwise land among the host's own output.
const (
	readyMark = "\x00" + helperName + " is ready\x00"
	// maxBootWords is how much is kept of what a helper writes before it is ready.
	maxBootWords = 16 << 10
)

// announceReady is the helper's side. From here on its standard error is the host's.
func announceReady() error {
	if err := unix.Dup2(hostStderrFD, unix.Stderr); err != nil {
		return err
	}
	// The error is ignored, because a host that has already gone is noticed at the first read.
	_, _ = unix.Write(reportFD, []byte(readyMark))
	return nil
}

// awaitReady returns at once for a helper that was ready before. An error means that the helper is dead.
func (h *helperLink) awaitReady() error {
	if h.ready {
		return nil
	}
	var piece [512]byte
	// Nothing follows the mark until the host has made a request.
	for recent := []byte(nil); !bytes.HasSuffix(recent, []byte(readyMark)); {
		n, err := h.reports.read(piece[:])
		if err != nil {
			return err
		}
		recent = append(recent[max(0, len(recent)-len(readyMark)):], piece[:n]...)
		if len(h.bootWords) < maxBootWords {
			h.bootWords = append(h.bootWords, piece[:n]...)
		}
	}
	h.ready = true
	h.bootWords = nil
	return nil
}

// lastWords are what Go's runtime, the C library and the loader say when they lack something.
var lastWords = []struct {
	text  string
	cause syscall.Errno
}{
	{"failed to create new os thread", syscall.EAGAIN},
	{"pthread_create failed", syscall.EAGAIN},
	{"too many open files in system", syscall.ENFILE},
	{"too many open files", syscall.EMFILE},
	{"out of memory", syscall.ENOMEM},
	{"cannot allocate memory", syscall.ENOMEM},
	{"failed to reserve", syscall.ENOMEM},
	{"failed to map segment", syscall.ENOMEM},
	// A kill during boot is put down to the out-of-memory killer.
	{"signal: killed", syscall.ENOMEM},
}

// explainBoot explains the death of a helper that never became ready. It adds to the error the errno that the
// helper's output stands for or, if none is recognised, the first line of that output.
func explainBoot(death error, words []byte) error {
	all := strings.ToLower(string(words) + death.Error())
	for _, known := range lastWords {
		if strings.Contains(all, known.text) {
			return fmt.Errorf("%w: %w", death, known.cause)
		}
	}
	if line, _, _ := bytes.Cut(bytes.TrimSpace(words), []byte("\n")); len(line) > 0 {
		return fmt.Errorf("%w: %.200s", death, line)
	}
	return death
}
