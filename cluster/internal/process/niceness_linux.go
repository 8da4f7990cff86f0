package process

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/procfs"
)

const (
	leastNice = -20
	mostNice  = 19
	// The kernel lets unprivileged users change one autogroup in this time, on the whole machine.
	autogroupInterval        = 100 * time.Millisecond
	longestAutogroupInterval = 2 * time.Second
)

// keepNiceness gives the helper's autogroup the niceness that the host was started with. Where autogrouping is on, each
// session is a group, the CPU is shared among groups first, and a new group has a niceness of 0; see sched(7). So without
// this a niced command would be nice only to itself.
func keepNiceness() {
	nice := min(max(ownNiceness()+autogroupNiceness(os.Getppid()), leastNice), mostNice)
	if nice == 0 {
		return
	}
	// Change only the helper's own session, because any other would hold other people's processes.
	if session, _ := unix.Getsid(0); session != os.Getpid() {
		return
	}
	if !tooSoon(setAutogroupNiceness(nice)) {
		return
	}
	// Keep trying in the background, so that commands are not delayed by the kernel's rate limit.
	go func() {
		for pause := autogroupInterval; tooSoon(setAutogroupNiceness(nice)); pause = min(pause+autogroupInterval, longestAutogroupInterval) {
			time.Sleep(rand.N(pause))
		}
	}()
}

// tooSoon reports whether the kernel's rate limit refused the change, which is the only failure worth retrying. The
// others mean that there are no autogroups, or no right to change one.
func tooSoon(err error) bool { return errors.Is(err, unix.EAGAIN) }

// setAutogroupNiceness avoids package os, which would wait for the file to become writable after EAGAIN.
func setAutogroupNiceness(nice int) error {
	fd, err := unix.Open("/proc/self/autogroup", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	_, err = unix.Write(fd, []byte(strconv.Itoa(nice)))
	return err
}

// ownNiceness returns this process's niceness. It counts the idle policy, which `chrt --idle` sets, as the highest
// niceness.
func ownNiceness() int {
	attributes, err := unix.SchedGetAttr(0, 0)
	switch {
	case err != nil:
		return 0
	case attributes.Policy == unix.SCHED_IDLE:
		return mostNice
	}
	return int(attributes.Nice)
}

func autogroupNiceness(pid int) int {
	_, number, _ := bytes.Cut(procfs.Read(pid, "autogroup", make([]byte, 64)), []byte(" nice "))
	nice, _ := strconv.Atoi(string(bytes.TrimSpace(number)))
	return nice
}
