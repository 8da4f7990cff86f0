//go:build unix

package process

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"syscall"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/machine"
)

const (
	// descriptorsEach is what the host holds for a helper: two pipes and, on Linux, a handle on the process.
	descriptorsEach = 3
	// connectedWeight is for how many helpers a connected command counts, with the host's ends of its pipes.
	connectedWeight = 3
	// In addition to the descriptors that a server keeps for its files, an eighth of the limit, within these bounds, is
	// kept for the host's connections and for what it has open from the start.
	fewestKeptDescriptors = 24
	mostKeptDescriptors   = 768
	// spareDescriptors are left for new connections even by a host that holds more than was kept for it.
	spareDescriptors = 4

	// helperThreads is how many threads Go's runtime starts in a helper. commandTasks is the allowance for the
	// processes and threads that each command may yet start.
	helperThreads = 7
	commandTasks  = 3
	// keptThreads, and one for each core, are left to the host, since Go ends a program that is refused a thread.
	keptThreads = 8
	// fewestTasks is the least with which one command is tried. With fewer, its helper would take the host's last threads.
	fewestTasks = helperThreads + 5
)

// measureRoom gives the limit that allows the fewest helpers, counting those that exist.
func measureRoom(helpers int) Shortage {
	files, tasks := machine.Descriptors(), machine.Tasks()
	tightest := Shortage{Resource: Descriptors, Room: roomInDescriptors(files, helpers, descriptors.Kept()), Detail: describe(files)}
	if room := roomInTasks(tasks, helpers, runtime.GOMAXPROCS(0)); room < tightest.Room {
		tightest = Shortage{Resource: Processes, Room: room, Detail: describe(tasks)}
	}
	if helpers == 0 && tasks.Spare() < fewestTasks {
		return Shortage{Resource: Processes, Detail: describe(tasks)}
	}
	// Always allow one command, even if it eats into the margins. It is better to try it than to refuse it.
	tightest.Room = max(tightest.Room, 1)
	return tightest
}

func roomInDescriptors(limit machine.Limit, helpers, keptForFiles int) int {
	if limit.Most == 0 {
		return math.MaxInt32
	}
	hostsOwn := int(limit.Used) - helpers*descriptorsEach
	kept := min(max(int(limit.Most)/8, fewestKeptDescriptors), mostKeptDescriptors)
	return (int(limit.Most) - keptForFiles - max(kept, hostsOwn+spareDescriptors)) / descriptorsEach
}

func roomInTasks(limit machine.Limit, helpers, cores int) int {
	if limit.Most == 0 {
		return math.MaxInt32
	}
	spare := int(limit.Spare()) - keptThreads - cores - helpers*commandTasks
	return helpers + spare/(helperThreads+commandTasks)
}

func describe(limit machine.Limit) string {
	return fmt.Sprintf("%s is %d; %s", limit.Name, limit.Most, limit.Remedy)
}

// shortageErrno gives the error number in err if it says that the machine is short of something, and otherwise zero.
func shortageErrno(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM:
		return errno
	}
	return 0
}

// explainRefusal turns the system's refusal to start one more beside the running commands into a [*Shortage]. It
// returns other errors as they are.
func explainRefusal(err error, running int) error {
	shortage := &Shortage{Room: roomAfterRefusal(running)}
	switch shortageErrno(err) {
	case syscall.EMFILE:
		shortage.Resource = Descriptors
		shortage.Detail = describe(machine.Descriptors())
	case syscall.ENFILE:
		shortage.Resource = Descriptors
		shortage.Detail = "the whole system has too many open files; raise fs.file-max (kern.maxfiles on macOS) with sysctl"
	case syscall.EAGAIN:
		shortage.Resource = Processes
		shortage.Detail = "the system refuses another; raise `ulimit -u`, or kernel.threads-max and kernel.pid_max with sysctl"
		// A limit that is far from being reached is not the one that refused.
		if limit := machine.Tasks(); limit.Spare() < limit.Most/2+helperThreads {
			shortage.Detail = describe(limit)
		}
	case syscall.ENOMEM:
		shortage.Resource = Memory
		shortage.Detail = "the system has none for another process; free some, or raise `ulimit -v`, `ulimit -d` or the container's limit"
	default:
		return err
	}
	return shortage
}
