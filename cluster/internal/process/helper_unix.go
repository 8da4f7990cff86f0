//go:build unix

package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	helperVariable = "MUSTER_PROCESS_HELPER"
	// helperName avoids the word "muster", so that whoever kills Muster by name leaves the helpers to clean up.
	helperName = "job-helper"

	requestFD = 3
	reportFD  = 4
	// hostStderrFD becomes the standard error once the helper is ready.
	hostStderrFD = 5
	// firstConnectedFD is where a helper that was started for a connected command finds that command's descriptors.
	firstConnectedFD = 6

	// briskTime is how long after a command's start or end the helper expects the next event. Meanwhile it waits
	// without involving Go's scheduler, and holds back small output so that a short command wakes the host only once.
	briskTime = 5 * time.Millisecond
	// lastWait is how long a helper without a host waits for killed processes to go.
	lastWait = 10 * time.Second
)

// The places in a helper's poll set.
const (
	watchRequests = iota
	watchReports
	watchExit
	watchStdout
	watchStderr
	watchCount
)

// helper runs one command at a time for the host. It is a single loop around poll, and nothing in it waits for the
// host or the command, so neither can delay a signal that is due.
type helper struct {
	inbox   frameBuffer
	outbox  []byte
	spawner spawner
	exits   exitWatch
	gauges  gauges
	job     *job
	signals signalWatch
	host    hostWatch

	briskUntil time.Time
	hostGone   bool
	quitAt     time.Time // set with hostGone
}

func serveIfHelper() {
	if os.Getenv(helperVariable) == "" {
		return
	}
	// Commands inherit the signal mask of the thread that starts them.
	runtime.LockOSThread()
	h := &helper{host: hostWatch{pid: os.Getppid()}}
	if err := h.serve(); err != nil {
		fmt.Fprintf(os.Stderr, "muster: helper process (%s is set): %v\n", helperVariable, err)
		syscall.Exit(1)
	}
	// Avoid os.Exit, which would run the host's exit hooks. The race detector's hook pauses for a second.
	syscall.Exit(0)
}

func (h *helper) serve() error {
	if err := h.prepare(); err != nil {
		return err
	}
	if err := announceReady(); err != nil {
		return err
	}
	for !h.finished() {
		ready, err := h.wait()
		if err != nil {
			return err
		}
		if h.job != nil {
			h.relay(frameStdout, h.job.stdout.read, ready[watchStdout])
			h.relay(frameStderr, h.job.stderr.read, ready[watchStderr])
		}
		if ready[watchExit] {
			h.exits.acknowledge()
		}
		// Requests come before deadlines, so that a renewal that is already here counts.
		if ready[watchRequests] {
			h.receive()
		}
		if h.job != nil && h.advanceJob() {
			h.finish()
		}
		if h.shouldSend() {
			h.send()
		}
	}
	return nil
}

func (h *helper) advanceJob() (over bool) {
	now := time.Now()
	over = h.job.advance(now, h.host.holdsUp(h.backedUp(), now))
	h.reportUsage(now)
	return over
}

// backedUp reports whether the command's output has to wait for the host to take what came before.
func (h *helper) backedUp() bool { return len(h.outbox) >= chunkSize }

func (h *helper) prepare() error {
	hideDescriptors()
	catchSignals()
	keepNiceness()
	return errors.Join(
		unix.SetNonblock(requestFD, true),
		unix.SetNonblock(reportFD, true),
		becomeReaper(),
		h.spawner.open(),
	)
}

func (h *helper) finished() bool {
	if h.job != nil {
		return h.hostGone && time.Now().After(h.quitAt)
	}
	return h.hostGone && len(h.outbox) == 0
}

func (h *helper) shouldSend() bool {
	if h.job != nil && len(h.outbox) < chunkSize && time.Now().Before(h.briskUntil) {
		return false
	}
	return len(h.outbox) > 0
}

// wait sleeps until a descriptor is ready, a deadline passes or a signal arrives.
func (h *helper) wait() (ready [watchCount]bool, err error) {
	var set [watchCount]unix.PollFd
	for i := range set {
		set[i] = unix.PollFd{Fd: -1, Events: unix.POLLIN}
	}
	// Read the time before calling shouldSend. Otherwise output could be held back for a brisk period that has ended
	// by now, and then wait for the long timeout.
	now := time.Now()
	if !h.hostGone {
		set[watchRequests].Fd = requestFD
	}
	if h.shouldSend() {
		set[watchReports] = unix.PollFd{Fd: reportFD, Events: unix.POLLOUT}
	}
	timeout := time.Hour
	if j := h.job; j != nil {
		timeout = max(0, j.nextDeadline().Sub(now))
		if !j.exited {
			set[watchExit].Fd = int32(h.exits.fd)
		}
		// Leaving the pipes unread is what passes the host's back pressure on to the command.
		if h.backedUp() {
			timeout = min(timeout, h.host.patience(now))
		} else {
			set[watchStdout].Fd = int32(j.stdout.read)
			set[watchStderr].Fd = int32(j.stderr.read)
		}
	}

	if brisk := h.briskUntil.Sub(now); brisk > 0 {
		err = PollBriefly(set[:], min(timeout, brisk))
	} else {
		err = poll(set[:], timeout)
	}
	if err != nil && err != unix.EINTR {
		return ready, fmt.Errorf("poll: %w", err)
	}
	for i := range set {
		ready[i] = set[i].Revents != 0
	}
	return ready, nil
}

func poll(set []unix.PollFd, timeout time.Duration) error {
	_, err := unix.Poll(set, int((timeout+time.Millisecond-1)/time.Millisecond))
	return err
}

func (h *helper) receive() {
	n, err := h.inbox.fill(func(b []byte) (int, error) { return unix.Read(requestFD, b) })
	if n <= 0 && !transient(err) {
		h.loseHost()
	}
	for {
		kind, body, ok := h.inbox.next()
		if !ok {
			return
		}
		f := fields(body)
		switch kind {
		case frameBaseEnv:
			h.spawner.base = newEnvironment(f.strings())
		case frameStdin:
			h.spawner.input.add(body)
		case frameConnected:
			h.spawner.connected = true
		case frameStart:
			h.start(f.spec(), f.orders())
		case frameOrders:
			if h.job != nil { // With no job, the orders crossed with the command's exit, and are ignored.
				h.job.obey(f.orders(), time.Now())
			}
		}
	}
}

func (h *helper) loseHost() {
	if !h.hostGone {
		h.hostGone, h.quitAt = true, time.Now().Add(lastWait)
	}
	if h.job != nil {
		h.job.obey(orders{kill: true, claims: h.job.claims}, time.Now())
	}
}

func (h *helper) start(spec Spec, o orders) {
	defer h.spawner.input.discard()
	if exit, forbidden := o.forbid(); forbidden {
		h.report(exit, true)
		return
	}
	h.signals.begin()
	c, err := h.spawner.spawn(spec)
	if err != nil {
		h.signals.end()
		exit := cannotRun(err)
		if errors.Is(err, errNotFound) {
			exit.Code = codeNotFound
		}
		h.report(exit, true)
		return
	}
	now := time.Now()
	h.briskUntil = now.Add(briskTime)
	h.job = newJob(c, spec, &h.gauges, now)
	h.job.obey(o, now)
	h.exits.watch(c.pid)
	if !findsDescendants {
		h.outbox = appendFrame(h.outbox, frameGroup, binary.AppendVarint(nil, int64(c.pid)))
		h.send()
	}
}

// relay moves one piece of output to the outbox if there may be any, and returns its size.
func (h *helper) relay(kind frameKind, fd int, ready bool) int {
	if !ready {
		return 0
	}
	start := len(h.outbox)
	b := slices.Grow(beginFrame(h.outbox, kind), chunkSize)
	n, _ := unix.Read(fd, b[len(b):len(b)+chunkSize])
	if n <= 0 {
		h.outbox = b[:start]
		return 0
	}
	h.outbox = endFrame(b[:len(b)+n], start)
	return n
}

// drain takes what is in a pipe, without waiting for its end. A process beyond the helper's reach may have been handed
// the pipe and write for ever, so it takes no more than the largest pipe could have held.
func (h *helper) drain(kind frameKind, fd int) {
	const largestPipe = 16 << 20
	for total := 0; total < largestPipe; total += chunkSize {
		if h.relay(kind, fd, true) < chunkSize {
			return
		}
	}
}

func (h *helper) finish() {
	j := h.job
	h.job = nil
	h.drain(frameStdout, j.stdout.read)
	h.drain(frameStderr, j.stderr.read)
	if j.survivors {
		const note = "muster: this command left processes that run as another user and could not be ended\n"
		h.outbox = appendFrame(h.outbox, frameStderr, []byte(note))
	}
	exit := j.result()
	exit.HelperSignalled = h.signals.end()
	// A helper with survivors is not reused, because they would be taken for the next command's children.
	h.report(exit, !j.survivors)
	h.send()
	if h.hostGone {
		for _, path := range append(j.touchIfOrphaned, j.claims...) {
			_ = Touch(path)
		}
	}
	j.closePipes()
	h.exits.unwatch()
	h.briskUntil = time.Now().Add(briskTime)
}

func (h *helper) report(exit Exit, reusable bool) {
	start := len(h.outbox)
	h.outbox = endFrame(appendBool(appendExit(beginFrame(h.outbox, frameExit), exit), reusable), start)
}

// send writes as much of the outbox as the host has room for.
func (h *helper) send() {
	n, err := unix.Write(reportFD, h.outbox)
	if err != nil && !transient(err) {
		n = len(h.outbox)
		h.loseHost()
	}
	h.outbox = h.outbox[:copy(h.outbox, h.outbox[max(n, 0):])]
}

func transient(err error) bool { return err == unix.EAGAIN || err == unix.EINTR }
