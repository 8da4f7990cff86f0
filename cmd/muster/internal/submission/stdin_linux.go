package submission

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cmd/muster/internal/warnings"
)

// writerHeadStart is how many milliseconds the program before Muster in a pipeline has to write its first bytes.
const writerHeadStart = 100

func pipeInput(pipe *os.File, info os.FileInfo) warnings.Input {
	if isParentShellsInput(info) {
		return warnings.OpenInput
	}
	polled := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}
	_, err := unix.Poll(polled, writerHeadStart)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Poll(polled, writerHeadStart)
	}
	switch events := polled[0].Revents; {
	case events&unix.POLLIN != 0:
		return warnings.WaitingInput
	case events&unix.POLLHUP != 0:
		return warnings.NoInput
	}
	return warnings.OpenInput
}

// isParentShellsInput reports whether the pipe leads to the shell that started Muster, which may be reading it in a loop.
func isParentShellsInput(pipe os.FileInfo) bool {
	parent := fmt.Sprintf("/proc/%d/", os.Getppid())
	program, err := os.Readlink(parent + "exe")
	if err != nil || !slices.Contains([]string{"sh", "dash", "bash", "zsh", "ksh", "mksh", "fish", "busybox"}, filepath.Base(program)) {
		return false
	}
	theirs, err := os.Stat(parent + "fd/0")
	return err == nil && os.SameFile(pipe, theirs)
}
