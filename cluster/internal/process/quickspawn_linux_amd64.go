package process

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cloneArgs is the first version of the argument of clone3(2).
type cloneArgs struct {
	flags      uint64
	_          [3]uint64 // where to store ids
	exitSignal uint64
	_          [3]uint64 // the stack and the thread-local storage, which the child shares
}

// systemCall is a call for a new process to make, and the result that lets it go on to the next.
type systemCall struct {
	number uintptr
	args   [3]uintptr
	result uintptr
}

// cloneAndCall starts a child that makes the calls in order, of which the last must be an exec. The child sets failed
// and exits at the first unexpected result. A negative pid means that there is no child.
//
//go:noescape
func cloneAndCall(args *cloneArgs, calls *systemCall, failed *bool) (pid int)

// spawnQuickly does what [syscall.ForkExec] does with [commandAttributes], in 10 system calls where that takes over 70.
// Most of those remove Go's signal handlers one by one, which clone3 can do at once. If anything goes wrong, which
// includes a kernel or a container without clone3, it leaves nothing behind and the caller must use ForkExec.
func spawnQuickly(path string, args []string, attr *syscall.ProcAttr) (pid int, ok bool) {
	restoreFileLimit()
	// The kernel is given addresses as integers, so what they point to must stay where it is.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	list := cStrings(&pinner, []string{path, attr.Dir}, args, attr.Env)
	argv := &list[3]
	envp := &list[3+len(args)+1]
	calls := []systemCall{
		{number: unix.SYS_SETPGID},
		{number: unix.SYS_CHDIR, args: [3]uintptr{list[1]}},
		{number: unix.SYS_PRCTL, args: [3]uintptr{unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL)}},
		// A helper that has died before the call above would never cause the signal.
		{number: unix.SYS_GETPPID, result: uintptr(os.Getpid())},
		{number: unix.SYS_DUP3, args: [3]uintptr{attr.Files[0], 0}, result: 0},
		{number: unix.SYS_DUP3, args: [3]uintptr{attr.Files[1], 1}, result: 1},
		{number: unix.SYS_DUP3, args: [3]uintptr{attr.Files[2], 2}, result: 2},
		{number: unix.SYS_EXECVE, args: [3]uintptr{list[0], uintptr(unsafe.Pointer(argv)), uintptr(unsafe.Pointer(envp))}},
	}
	// The child borrows this process's memory, and this thread sleeps, until the child has called exec or exited.
	clone := cloneArgs{flags: unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_CLEAR_SIGHAND, exitSignal: uint64(unix.SIGCHLD)}
	failed := false
	pid = cloneAndCall(&clone, &calls[0], &failed)
	if failed {
		for {
			if _, err := unix.Wait4(pid, nil, 0, nil); err != unix.EINTR {
				break
			}
		}
	}
	return pid, pid > 0 && !failed
}

// cStrings copies the strings of each group, none of which may hold a NUL, into pinned memory. It gives their addresses,
// also pinned, with a zero after each group.
func cStrings(pinner *runtime.Pinner, groups ...[]string) []uintptr {
	size, count := 0, 0
	for _, group := range groups {
		size += stringBytes(group)
		count += len(group) + 1
	}
	text := make([]byte, size)
	addresses := make([]uintptr, 0, count)
	pinner.Pin(unsafe.SliceData(text))
	pinner.Pin(unsafe.SliceData(addresses))
	for _, group := range groups {
		for _, s := range group {
			addresses = append(addresses, uintptr(unsafe.Pointer(&text[0])))
			text = text[copy(text, s)+1:]
		}
		addresses = append(addresses, 0)
	}
	return addresses
}

// restoreFileLimit undoes Go's raising of the limit on open files, which commands must not inherit. Go keeps the old
// limit to itself, but puts it back before an exec, even one that then fails.
var restoreFileLimit = sync.OnceFunc(func() { _ = syscall.Exec("", nil, nil) })
