//go:build unix

package process

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A job looks at its processes at growing intervals: to sample memory and reap orphans while it runs, and to catch
// newcomers while it is ending.
const (
	longestRunningInterval = 2 * time.Second
	firstEndingInterval    = time.Millisecond
	longestEndingInterval  = 250 * time.Millisecond
)

type phase int

const (
	running     phase = iota
	terminating       // TERM was sent
	killing           // KILL was sent
)

// job is a helper's record of one command, from its start until the last of its processes is gone.
type job struct {
	child
	killAfter time.Duration
	memory    *memoryGauge

	phase    phase
	lease    time.Time
	killAt   time.Time
	checkAt  time.Time
	interval time.Duration
	// terminated holds the targets that were sent TERM. Many programs take a second one as "skip the clean-up".
	terminated map[int]bool

	exited    bool // the main process was reaped
	survivors bool // what is left may not be signalled
	exit      Exit
	reapedRSS int64
}

func newJob(c child, killAfter time.Duration, lease time.Time, memory *memoryGauge, now time.Time) *job {
	return &job{child: c, killAfter: killAfter, memory: memory, lease: lease, interval: briskTime, checkAt: now.Add(briskTime)}
}

func (j *job) obey(o orders, now time.Time) {
	j.lease = o.lease
	switch {
	case o.kill && j.phase < killing:
		j.enter(killing, now)
	case o.stop && j.phase == running:
		j.terminate(now, now)
	}
}

// advance does whatever is due, and reports whether the job is over.
func (j *job) advance(now time.Time) bool {
	if childless := j.reap(); j.exited && childless && (findsDescendants || unix.Kill(-j.pid, 0) != nil) {
		return true
	}
	switch {
	case j.phase == running && j.exited:
		j.terminate(now, now)
	case j.phase == running && !j.lease.IsZero() && !now.Before(j.lease):
		j.exit.LeaseEnded = true
		// Others count on the command being gone by the lease plus KillAfter, however late this runs.
		j.terminate(j.lease, now)
	case j.phase == terminating && !now.Before(j.killAt):
		j.enter(killing, now)
	case !now.Before(j.checkAt):
		j.check(now)
	}
	return j.survivors
}

func (j *job) nextDeadline() time.Time {
	switch {
	case j.phase == running && !j.lease.IsZero() && j.lease.Before(j.checkAt):
		return j.lease
	case j.phase == terminating && j.killAt.Before(j.checkAt):
		return j.killAt
	}
	return j.checkAt
}

func (j *job) terminate(from, now time.Time) {
	j.killAt = from.Add(j.killAfter)
	j.terminated = map[int]bool{}
	j.sendTERM(-j.pid)
	j.enter(terminating, now)
}

func (j *job) enter(p phase, now time.Time) {
	j.phase = p
	j.signal()
	j.interval, j.checkAt = firstEndingInterval, now.Add(firstEndingInterval)
}

func (j *job) check(now time.Time) {
	longest := longestEndingInterval
	switch {
	case j.phase == running:
		longest = longestRunningInterval
		j.exit.PeakMemory = max(j.exit.PeakMemory, j.memory.sample(j.pid))
	case j.phase == killing || j.exited:
		// While the main process lives to handle its TERM, what it starts is its clean-up and is left alone.
		j.signal()
	}
	j.interval = min(2*j.interval, longest)
	j.checkAt = now.Add(j.interval)
}

// signal sends the phase's signal to the job's processes. It aims at whole process groups, because the system lets no
// fork slip past a signal to a group.
func (j *job) signal() {
	if j.phase == killing && !j.exited {
		_ = unix.Kill(-j.pid, unix.SIGKILL) // ahead of the search, which a fork bomb would slow
	}
	targets := findTargets(j.pid)
	refused := 0
	for _, target := range targets {
		if j.phase == terminating {
			j.sendTERM(target)
		} else if unix.Kill(target, unix.SIGKILL) == unix.EPERM {
			refused++
		}
	}
	j.survivors = j.exited && refused > 0 && refused == len(targets)
}

func (j *job) sendTERM(target int) {
	if !j.terminated[target] {
		j.terminated[target] = true
		// The target may be gone already; one that refuses is noticed when KILL is due.
		_ = unix.Kill(target, unix.SIGTERM)
		_ = unix.Kill(target, unix.SIGCONT)
	}
}

// reap collects the children that have exited, and reports whether none is left. A subreaper with no children has no
// descendants, so the usual command costs no search.
func (j *job) reap() (childless bool) {
	// The bound keeps a command that makes orphans as fast as they are reaped from holding off its own deadline.
	for range 4096 {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if pid <= 0 {
			return err == syscall.ECHILD
		}
		j.exit.CPUTime += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		j.reapedRSS = max(j.reapedRSS, int64(usage.Maxrss))
		if pid == j.pid && !j.exited {
			j.exited = true
			j.exit.Code, j.exit.Signal = decodeStatus(status)
		}
	}
	return false
}

func decodeStatus(status syscall.WaitStatus) (code int, signal string) {
	if !status.Signaled() {
		return status.ExitStatus(), ""
	}
	sig := status.Signal()
	name := unix.SignalName(sig)
	if name == "" {
		name = fmt.Sprintf("SIG%d", int(sig))
	}
	return codeSignalled + int(sig), name
}

func (j *job) result() Exit {
	exit := j.exit
	exit.PeakMemory = max(exit.PeakMemory, j.memory.fromUsage(j.reapedRSS))
	return exit
}
