// Package process runs commands so that nothing they start outlives them.
//
// On Unix each running command has a helper: a second copy of the host program, kept for the next command when this
// one ends. The helper starts the command, relays its output, enforces its timeout and its lease, and ends whatever it
// leaves behind for too long. Being a process of its own, it does so even when the host is frozen or killed. On Linux it
// is a subreaper and finds every descendant; on other Unix systems it covers the command's process group. Windows has no
// helpers: a job object holds the command's processes.
//
// The host calls [Main] first, then starts commands with a [Runner].
package process

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/footprint"
)

// ConnectedFiles is how many descriptors a [Spec]'s Connect gives.
const ConnectedFiles = 4

// Spec describes a command. Its slices must not change until the command is done.
type Spec struct {
	// Args are the program and its arguments: any bytes but NUL. A program named without a slash is looked up in the
	// command's own PATH. Relative paths start at Dir.
	Args []string
	// Dir is the working directory; empty means the host's.
	Dir string
	// Env holds NAME=value entries that add to, and override, the Runner's base environment.
	Env []string
	// Stdin is the command's input; empty means the null device.
	Stdin []byte
	// Stdout and Stderr receive the output as it comes, and are never called concurrently. A writer that blocks holds
	// up the command's output, but not its stopping. One that is nil, or has returned an error, discards.
	Stdout, Stderr io.Writer
	// Connect, if set, opens the command's descriptors 1 to 4, whose other ends the host keeps for itself. Nothing is relayed to
	// Stdout and Stderr then. It is called at most once, and the Runner closes the files. It needs [CanConnect].
	Connect func() ([ConnectedFiles]*os.File, error)
	// KillAfter is the time from TERM to KILL.
	KillAfter time.Duration
	// Timeout, unless zero, is how long the command and what it leaves behind may run. The time for which it is
	// suspended, or waits for a stopped host to take its output, does not count.
	Timeout time.Duration
	// Linger is how long the processes that remain when the main one has exited are given to finish, counted likewise.
	Linger time.Duration
	// MemoryLimit, unless zero, is how many bytes the command's processes may hold together, as package footprint counts them.
	// They are killed when they are seen to hold more. It needs [CanLimitMemory].
	MemoryLimit int64
	// Lease, unless zero, is when the command is stopped if it has not been renewed, even if the host is frozen.
	Lease time.Time
	// TouchIfOrphaned lists files to touch once the command has been ended because the host died. Their times then show
	// when it can last have written anything. It is ignored on Windows.
	TouchIfOrphaned []string
}

// Exit tells how a command ended.
type Exit struct {
	// Code is the main process's exit status: 128+n after signal n, 127 if the program was not found, and 126 if it
	// could not be started for another reason.
	Code int
	// Signal names the signal that ended the main process, as in "SIGKILL", or is empty. A command that was stopped
	// before it could start reports the signal that it would have been sent.
	Signal string
	// Err says why the command could not start, or that its helper died. It may be a [*Shortage].
	Err error
	// Obstacle is set if the command could not start, and might on another machine.
	Obstacle Obstacle
	// LeaseEnded reports that the command was stopped because its lease ran out.
	LeaseEnded bool
	// TimedOut reports that the main process was stopped because it still ran at the timeout.
	TimedOut bool
	// OutOfMemory reports that the command was killed because it passed its MemoryLimit.
	OutOfMemory bool
	// Leftovers names the first few programs that had to be ended after the main process had exited by itself.
	Leftovers []string
	// Lingered is how long they had been given by then.
	Lingered time.Duration
	// HelperSignalled reports that the command's helper got TERM, INT or HUP. Whoever sent that has most likely sent it
	// to the command and to the host as well.
	HelperSignalled bool
	// PeakMemory is the most bytes that the command's processes held together; on systems other than Linux, the peak of the
	// largest one. It is 0 when unknown, as for a small command that ends within milliseconds.
	PeakMemory int64
	// CPUTime is the user and system time of the command and its descendants.
	CPUTime time.Duration
}

// Exit statuses as a shell gives them.
const (
	codeCannotRun = 126
	codeNotFound  = 127
	codeSignalled = 128
)

// unknownProgram stands for a leftover whose name cannot be found out.
const unknownProgram = "an unknown program"

var (
	exitKilled     = Exit{Code: codeSignalled + 9, Signal: "SIGKILL"}
	exitTerminated = Exit{Code: codeSignalled + 15, Signal: "SIGTERM"}
)

func cannotRun(err error) Exit {
	return Exit{Code: codeCannotRun, Err: err, Obstacle: obstacleOf(err)}
}

// orders is everything that the host wants of a command. Being a state and not a sequence of events, it needs no queue.
type orders struct {
	stop, kill, suspend bool
	lease               time.Time
	// crowd is about how many commands have a memory limit, if this one has.
	crowd int
	// measures counts the requests for a fresh reading of the usage.
	measures int
	// claims holds further paths like those of [Spec.TouchIfOrphaned].
	claims []string
}

// forbid returns the exit of a command that these orders do not allow to start.
func (o orders) forbid() (Exit, bool) {
	switch {
	case o.kill:
		return exitKilled, true
	case o.stop:
		return exitTerminated, true
	case !o.lease.IsZero() && time.Until(o.lease) <= 0:
		exit := exitTerminated
		exit.LeaseEnded = true
		return exit, true
	}
	return Exit{}, false
}

// Process steers a started command. Its methods never block, and do nothing once the command is done.
type Process struct {
	mu         sync.Mutex
	orders     orders
	unsent     bool
	send       func(orders) // nil unless the command is running; may block
	forwarding bool
	forwarder  sync.WaitGroup
	usage      footprint.Usage
	// measured, if set, is closed when the reading that was asked for has come, or none will.
	measured chan struct{}
	suspension
}

// Stop sends TERM and CONT to everything that the command started, and KILL after the Spec's KillAfter.
func (p *Process) Stop() { p.order(func(o *orders) { o.stop = true }) }

// Kill sends KILL to everything that the command started.
func (p *Process) Kill() { p.order(func(o *orders) { o.kill = true }) }

// Renew replaces the lease; the zero time removes it. It cannot save a command whose lease has already ended.
func (p *Process) Renew(lease time.Time) {
	p.order(func(o *orders) {
		if lease.IsZero() || lease.After(p.leaseOnResume) {
			o.lease = lease
		}
	})
}

// Claim names files that are treated like those of [Spec.TouchIfOrphaned], in place of those that it named before.
func (p *Process) Claim(paths []string) {
	p.order(func(o *orders) { o.claims = paths })
}

func (p *Process) order(change func(*orders)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.orders)
	p.unsent = true
	p.startForwarding()
}

func (p *Process) currentOrders() orders {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.orders
}

// attach passes changes of orders to send, one call at a time, beginning with any made so far.
func (p *Process) attach(send func(orders)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.send = send
	p.startForwarding()
}

// detach returns once send will not be called again, so that a late order cannot reach a helper's next command.
func (p *Process) detach() {
	p.mu.Lock()
	p.send = nil
	p.endMeasure()
	p.mu.Unlock()
	p.forwarder.Wait()
}

// startForwarding is called with mu held.
func (p *Process) startForwarding() {
	if p.send != nil && p.unsent && !p.forwarding {
		p.forwarding = true
		p.forwarder.Go(p.forward)
	}
}

func (p *Process) forward() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.send != nil && p.unsent {
		send, latest := p.send, p.orders
		p.unsent = false
		p.mu.Unlock()
		send(latest)
		p.mu.Lock()
	}
	p.forwarding = false
}
