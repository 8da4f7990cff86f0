//go:build unix

package process

import (
	"time"

	"golang.org/x/sys/unix"
)

// This file holds the helper's handling of pauses: the time that does not count towards a command's timeout.

const (
	// hostCheckInterval is how often a helper whose output is backed up looks whether the host is stopped.
	hostCheckInterval = 20 * time.Millisecond
	// longestHostCheckInterval holds once the output has been backed up for long.
	longestHostCheckInterval = 250 * time.Millisecond
	// mostStopSweeps bounds the search for processes that a command starts while it is being suspended.
	mostStopSweeps = 8
)

// stopwatch measures time that can be paused.
type stopwatch struct {
	elapsed time.Duration
	readAt  time.Time
	paused  bool
}

// advance adds the time since the last reading, unless the stopwatch was paused, and sets whether it is paused from now
// on.
func (s *stopwatch) advance(now time.Time, pause bool) {
	if !s.paused {
		s.elapsed += now.Sub(s.readAt)
	}
	s.readAt = now
	s.paused = pause
}

// hostWatch finds out whether output is backed up because the host is stopped. A host that is merely slow does not count,
// or a command that prints without end would never time out.
type hostWatch struct {
	pid                 int
	backedUpAt, checkAt time.Time
	stopped             bool
}

func (w *hostWatch) holdsUp(backedUp bool, now time.Time) bool {
	switch {
	case !backedUp:
		*w = hostWatch{pid: w.pid}
	case w.backedUpAt.IsZero():
		w.backedUpAt = now
		w.checkAt = now.Add(hostCheckInterval)
	case !now.Before(w.checkAt):
		w.stopped = isStopped(w.pid)
		w.checkAt = now.Add(min(now.Sub(w.backedUpAt), longestHostCheckInterval))
	}
	return w.stopped
}

// patience is how long a helper whose output is backed up may sleep.
func (w *hostWatch) patience(now time.Time) time.Duration { return max(0, w.checkAt.Sub(now)) }

func (j *job) suspended() bool { return !j.suspendedAt.IsZero() }

func (j *job) setSuspended(suspend bool, now time.Time) {
	if suspend == j.suspended() {
		return
	}
	if suspend {
		j.suspendedAt = now
		j.stopProcesses()
		return
	}
	j.killAt = j.killAt.Add(now.Sub(j.suspendedAt))
	j.suspendedAt = time.Time{}
	j.checkSoon(now)
	for _, target := range findTargets(j.pid) {
		_ = unix.Kill(target, unix.SIGCONT)
	}
}

// stopProcesses sends STOP and not TSTP, which a program can ignore and which does nothing to a daemon's orphaned group.
func (j *job) stopProcesses() {
	stopped := map[int]bool{}
	for range mostStopSweeps {
		before := len(stopped)
		for _, target := range findTargets(j.pid) {
			stopped[target] = true
			// A target may be gone already, or belong to another user.
			_ = unix.Kill(target, unix.SIGSTOP)
		}
		if len(stopped) == before {
			return
		}
	}
}
