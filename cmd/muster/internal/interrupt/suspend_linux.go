package interrupt

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// action has room for the kernel's struct sigaction. It starts with the handler, and all zeros is the default action.
type action [16]uintptr

// swapAction sets the action for SIGTSTP, unless next is nil, and returns the previous one. Package os/signal can do
// neither: it does not know that SIGTSTP was ignored from the start, and never restores the default once the signal has
// been caught.
func swapAction(next *action) (previous action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}

func ignoresSuspension() bool {
	const ignore = 1 // SIG_IGN
	return swapAction(nil)[0] == ignore
}

// stopSelf stops the program, and returns when it is continued. It uses SIGTSTP and not SIGSTOP, because the kernel
// discards SIGTSTP where no shell is left to continue the program.
func stopSelf() {
	// A signal to the calling thread takes effect before the call returns.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	caught := swapAction(&action{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	swapAction(&caught)
}
