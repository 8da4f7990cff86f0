//go:build unix

package process

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A job checks its processes at growing intervals: to see its leftovers go while it lingers, and to catch newcomers while it is
// ending. While it runs, its meter's looks are what wakes it to reap orphans.
const (
	longestSuspendedInterval = 2 * time.Second
	longestLingeringInterval = 25 * time.Millisecond
	firstEndingInterval      = time.Millisecond
	longestEndingInterval    = 250 * time.Millisecond
)

type phase int

const (
	running     phase = iota
	lingering         // the main process has exited by itself, and others remain
	terminating       // TERM was sent
	killing           // KILL was sent
)

// job is a helper's record of one command, from its start until the last of its processes is gone.
type job struct {
	child
	meter
	killAfter, timeout, linger time.Duration
	touchIfOrphaned, claims    []string

	// clock measures the timeout and the linger, and exitedAt is its reading when the lingering began.
	clock    stopwatch
	exitedAt time.Duration
	// suspendedAt is set while the job's processes are stopped because the host has suspended them.
	suspendedAt time.Time

	phase    phase
	lease    time.Time
	killAt   time.Time
	checkAt  time.Time
	interval time.Duration
	// terminated holds the targets that were sent TERM. Many programs take a second one as "skip the clean-up".
	terminated map[int]bool

	exited    bool // the main process was reaped
	survivors bool // survivors says that the only processes left are ones that the helper may not signal.
	exit      Exit
	reapedRSS int64
}

func newJob(c child, spec Spec, g *gauges, now time.Time) *job {
	return &job{
		child: c, killAfter: spec.KillAfter, timeout: spec.Timeout, linger: spec.Linger, touchIfOrphaned: spec.TouchIfOrphaned,
		clock: stopwatch{readAt: now}, interval: briskTime, checkAt: now.Add(briskTime), meter: newMeter(g, c.pid, spec.MemoryLimit, now),
	}
}

func (j *job) obey(o orders, now time.Time) {
	j.lease = o.lease
	j.crowd = o.crowd
	j.claims = o.claims
	j.measuresAsked = o.measures
	j.setSuspended(o.suspend && !o.kill, now)
	switch {
	case o.kill && j.phase < killing:
		j.noteLeftovers()
		j.enter(killing, now)
	case o.stop && j.phase < terminating && !j.suspended():
		j.terminate(now, now)
	}
}

// advance does whatever is due, and reports whether the job is over. It looks for the exit first, so that a command
// which has ended is never taken to be late. heldUp says that the command may be waiting for a stopped host.
func (j *job) advance(now time.Time, heldUp bool) bool {
	j.clock.advance(now, heldUp || j.suspended())
	if j.gone() {
		return true
	}
	if j.phase == running && j.exited {
		j.phase = lingering
		j.exitedAt = j.clock.elapsed
		j.checkSoon(now)
	}
	left, limited := j.timeLeft()
	switch {
	case j.leased() && !now.Before(j.lease):
		j.exit.LeaseEnded = true
		// Count KillAfter from the end of the lease, not from now. The leader relies on the command being gone by the
		// lease plus KillAfter, however late this runs.
		j.terminate(j.lease, now)
	case limited && left <= 0 && !j.suspended():
		j.exit.TimedOut = j.phase == running
		j.terminate(now, now)
	case j.phase == terminating && !j.suspended() && !now.Before(j.killAt):
		j.enter(killing, now)
	case j.measuring() && !now.Before(j.lookAt()):
		j.look(now)
	case j.checking() && !now.Before(j.checkAt):
		j.check(now)
	}
	return j.survivors
}

// gone reports whether none of the job's processes is left.
func (j *job) gone() bool {
	childless := j.reap()
	return j.exited && childless && (findsDescendants || unix.Kill(-j.pid, 0) != nil)
}

func (j *job) measuring() bool { return j.phase < killing && !j.suspended() }

func (j *job) checking() bool { return j.phase != running || j.suspended() }

// leased reports whether the end of the lease would stop the job.
func (j *job) leased() bool { return j.phase < terminating && !j.lease.IsZero() && !j.suspended() }

// timeLeft is how much more time may pass on the job's clock before it is stopped, if there is a limit.
func (j *job) timeLeft() (left time.Duration, limited bool) {
	limit := j.timeout
	if j.phase == lingering && (limit == 0 || j.exitedAt+j.linger < limit) {
		return j.exitedAt + j.linger - j.clock.elapsed, true
	}
	return limit - j.clock.elapsed, limit > 0 && j.phase < terminating
}

func (j *job) nextDeadline() time.Time {
	if !j.measuring() {
		return j.checkAt
	}
	next := j.lookAt()
	if j.checking() {
		next = earlier(next, j.checkAt)
	}
	if j.leased() {
		next = earlier(next, j.lease)
	}
	if left, limited := j.timeLeft(); limited && !j.clock.paused {
		next = earlier(next, j.clock.readAt.Add(left))
	}
	if j.phase == terminating {
		next = earlier(next, j.killAt)
	}
	return next
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// noteLeftovers is called before the job's processes are first signalled.
func (j *job) noteLeftovers() {
	if j.phase != lingering {
		return
	}
	names := nameDescendants()
	// The last of them may have ended during the search.
	if j.gone() {
		return
	}
	if len(names) == 0 {
		names = []string{unknownProgram}
	}
	j.exit.Leftovers = names
	j.exit.Lingered = j.clock.elapsed - j.exitedAt
}

func (j *job) terminate(from, now time.Time) {
	j.noteLeftovers()
	j.killAt = from.Add(j.killAfter)
	j.terminated = map[int]bool{}
	j.sendTERM(-j.pid)
	j.enter(terminating, now)
}

func (j *job) enter(p phase, now time.Time) {
	j.phase = p
	j.signal()
	j.checkSoon(now)
}

func (j *job) checkSoon(now time.Time) {
	j.interval = firstEndingInterval
	j.checkAt = now.Add(firstEndingInterval)
}

func (j *job) check(now time.Time) {
	longest := longestEndingInterval
	switch {
	case j.suspended():
		longest = longestSuspendedInterval
	case j.phase == lingering:
		longest = longestLingeringInterval
	case j.phase == killing || j.exited:
		// No new process is signalled while the main process is still handling its TERM, because whatever it starts
		// then is part of its clean-up.
		j.signal()
	}
	j.interval = min(2*j.interval, longest)
	j.checkAt = now.Add(j.interval)
}

// signal sends the phase's signal to the job's processes. It signals whole process groups, because the system
// guarantees that no process can escape a signal to its group by forking.
func (j *job) signal() {
	if j.phase == killing && !j.exited {
		// Kill the main group before the search, which a fork bomb would slow down.
		_ = unix.Kill(-j.pid, unix.SIGKILL)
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
	j.watch.End(j.gauges.peaks.fromUsage(j.reapedRSS), j.exit.CPUTime)
	usage := j.watch.Usage()
	exit := j.exit
	exit.PeakMemory = usage.PeakMemory
	exit.CPUTime = usage.CPUTime
	return exit
}
