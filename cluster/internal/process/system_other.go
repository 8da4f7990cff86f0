//go:build unix && !linux

package process

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Without a subreaper, a command's process group is all that can be found of it.
const findsDescendants = false

const descriptorDir = "/dev/fd"

func ownExecutable() (string, error) { return os.Executable() }

func becomeReaper() error { return nil }

func commandAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// resetThreadSignals does nothing here, because there is no portable way to reach the signal mask
// without cgo.
func resetThreadSignals() {}

// ReadAtOnce is for a descriptor that does not block.
func ReadAtOnce(fd int, buffer []byte) (int, error) { return unix.Read(fd, buffer) }

// WriteAtOnce is the counterpart of [ReadAtOnce].
func WriteAtOnce(fd int, data []byte) (int, error) { return unix.Write(fd, data) }

// PollBriefly is for a short timeout.
func PollBriefly(set []unix.PollFd, timeout time.Duration) error { return poll(set, timeout) }

// UnreadBytes returns how many bytes wait at the reading end of a pipe.
func UnreadBytes(fd int) int {
	const fionread = 0x4004667f
	count, _ := unix.IoctlGetInt(fd, fionread) // This fails only for a descriptor that is not open.
	return count
}

func openExitDescriptor(int) (int, error) { return -1, errors.ErrUnsupported }

// pipeClosedOnExec need not be atomic, because a helper forks on this thread only.
func pipeClosedOnExec(fds []int) error {
	if err := unix.Pipe(fds); err != nil {
		return err
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return nil
}

func namelessFile() (*os.File, error) { return unlinkedTempFile() }

func findTargets(commandGroup int) []int { return []int{-commandGroup} }

func nameDescendants() []string { return nil }

func isStopped(int) bool { return false }

// keepNiceness has nothing to do, as a new session changes no priority here.
func keepNiceness() {}

func killAbandoned(_, commandGroup int) {
	if commandGroup > 0 {
		_ = unix.Kill(-commandGroup, unix.SIGKILL)
	}
}

// peakFilter trusts the figure that wait gives.
type peakFilter struct{}

func (*peakFilter) fromUsage(maxRSS int64) int64 {
	if runtime.GOOS == "darwin" {
		return maxRSS
	}
	return maxRSS << 10
}
