package process

import (
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const descriptorDir = "/proc/self/fd"

// ownExecutable names the running image, even after its file was replaced or deleted.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

// becomeReaper makes the helper the parent of every orphan below it.
func becomeReaper() error {
	_ = os.WriteFile("/proc/self/comm", []byte(helperName), 0) // Without this, ps would call the helper "exe".
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	return nil
}

// commandAttributes leaves the command in the helper's session, by which the host finds it if the helper dies. The
// death signal is a last resort for when both are killed at once; the thread that it is tied to never exits by itself.
func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// resetThreadSignals unblocks every signal, and restores the two that Go leaves to the C library, which may have
// started the host with them ignored.
func resetThreadSignals() {
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
	var defaultAction [8]uint64 // all zeros, whatever the architecture's layout
	const maskSize = 8
	for _, sig := range []uintptr{32, 34} {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig, uintptr(unsafe.Pointer(&defaultAction)), 0, maskSize, 0, 0)
	}
}

// ReadAtOnce is for a descriptor that does not block. It does not tell Go's scheduler of the call. In
// a process that is otherwise idle, that would wake its monitor thread, which then sleeps and wakes every 20 µs.
func ReadAtOnce(fd int, buffer []byte) (int, error) { return transferAtOnce(unix.SYS_READ, fd, buffer) }

// WriteAtOnce is the counterpart of [ReadAtOnce].
func WriteAtOnce(fd int, data []byte) (int, error) { return transferAtOnce(unix.SYS_WRITE, fd, data) }

func transferAtOnce(call uintptr, fd int, bytes []byte) (int, error) {
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), uintptr(len(bytes)))
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

// PollBriefly polls without telling Go's scheduler, whose monitor thread would otherwise wake several times for each
// command to hand the processor away and back. No other goroutine runs meanwhile, so the timeout must be short.
func PollBriefly(set []unix.PollFd, timeout time.Duration) error {
	limit := unix.NsecToTimespec(int64(timeout))
	_, _, errno := unix.RawSyscall6(unix.SYS_PPOLL,
		uintptr(unsafe.Pointer(&set[0])), uintptr(len(set)), uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// UnreadBytes returns how many bytes wait at the reading end of a pipe.
func UnreadBytes(fd int) int {
	var count int32
	// This fails only for a descriptor that is not open.
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCINQ, uintptr(unsafe.Pointer(&count)))
	return int(count)
}

func openExitDescriptor(pid int) (int, error) { return unix.PidfdOpen(pid, 0) }

func pipeClosedOnExec(fds []int) error { return unix.Pipe2(fds, unix.O_CLOEXEC) }

func namelessFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC)
	if err != nil {
		return unlinkedTempFile()
	}
	return os.NewFile(uintptr(fd), "stdin"), nil
}
