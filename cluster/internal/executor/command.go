package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/footprint"
	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const leaseEnded = "its lease ended while the worker was cut off from the leader"

// command is a running attempt at a command.
type command struct {
	assignment *wire.Assignment
	stdin      []byte
	output     output
	// explain, if set, corrects the verdict that follows from the exit alone.
	explain func(*verdict)

	mu sync.Mutex
	// process is nil while the command's files are being looked at.
	process running
	lease   time.Time
	// interrupt, if set, stops the work on its files, and onFiles times that work.
	interrupt context.CancelFunc
	onFiles   stopwatch
	// verdict is the first reason for which the command was stopped. It decides the outcome, however the command then
	// exits.
	verdict *verdict
	// stopped closes when verdict is set.
	stopped chan struct{}
}

// running is a command's process, or its turn on a resident program.
type running interface {
	Stop()
	Renew(lease time.Time)
	Suspended() time.Duration
	Usage() footprint.Usage
}

type verdict struct {
	outcome   messages.Outcome
	reason    string
	permanent bool
	obstacle  wire.Result_Obstacle
}

var obstacles = map[process.Obstacle]wire.Result_Obstacle{
	process.BadDirectory: wire.Result_OBSTACLE_DIRECTORY,
	process.BadProgram:   wire.Result_OBSTACLE_PROGRAM,
	process.BadMachine:   wire.Result_OBSTACLE_OTHER,
}

func (e *Executor) startCommand(a *wire.Assignment, stdin []byte, lease time.Time, report func(proto.Message)) actors.Execution {
	c := &command{assignment: a, stdin: stdin, lease: lease, stopped: make(chan struct{})}
	switch {
	case a.GetStage():
		return e.startStaged(c, report)
	case a.GetFiles() != nil:
		e.startWithFiles(c, report)
	default:
		e.launch(c, invocation{args: a.GetArgs(), dir: a.GetCwd(), env: a.GetEnv()}, func(result *wire.Result) { report(result) })
	}
	return c
}

// invocation is the part of a process that the work on a command's files may decide.
type invocation struct {
	args, env []string
	dir       string
	// claims are the records to touch if the worker dies.
	claims []string
	// openLargeAnswer, if set, opens the place for a resident program's answer that is over the limit for a value. The job then
	// succeeds with no value.
	openLargeAnswer func() (io.WriteCloser, error)
}

// launch starts the command's process or hands the job to its resident program, and calls done on another goroutine. It reports false, and does neither, if the
// command has been stopped already.
func (e *Executor) launch(c *command, how invocation, done func(*wire.Result)) bool {
	a := c.assignment
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verdict != nil {
		return false
	}
	if len(a.GetProgram()) > 0 {
		e.handToProgram(c, how, done)
		return true
	}
	c.output = output{log: e.config.OpenLog(a), capture: a.GetCapture(), fail: c.stop}
	spec := process.Spec{
		Args: how.args, Dir: how.dir, Env: how.env, Stdin: c.stdin,
		Stdout: stream{&c.output, false}, Stderr: stream{&c.output, true},
		KillAfter: time.Duration(a.GetKillAfterNanos()), Lease: c.lease,
		Timeout: time.Duration(a.GetTimeoutNanos()), Linger: a.Linger(), TouchIfOrphaned: how.claims, MemoryLimit: a.GetMemoryLimit(),
	}
	started := time.Now()
	c.onFiles.stop(started)
	if spec.MemoryLimit > 0 {
		e.oomKills.look(started)
	}
	c.process = e.startProcess(spec, func(exit process.Exit) { done(e.conclude(c, exit, started)) })
	return true
}

// startProcess keeps the throttle informed of a process's start and end.
func (e *Executor) startProcess(spec process.Spec, done func(process.Exit)) *process.Process {
	e.throttle.begin()
	return e.runner.Start(spec, func(exit process.Exit) {
		shortage, short := errors.AsType[*process.Shortage](exit.Err)
		// The worker reads its number of slots when it gets the result, so update that before reporting.
		e.throttle.end(shortage)
		if short {
			e.programs.shed()
		}
		done(exit)
	})
}

// conclude gives the result of a command that has ended. It may first wait a moment for the worker's shutdown.
func (e *Executor) conclude(c *command, exit process.Exit, started time.Time) *wire.Result {
	if _, short := errors.AsType[*process.Shortage](exit.Err); short {
		return c.handBack()
	}
	if c.assignment.GetMemoryLimit() > 0 && e.oomKills.explain(exit, started, time.Now()) {
		c.stop(killedByKernel)
	}
	ran := time.Since(started)
	grace := shutdownGrace(exit, c.output.tail, ran, c.assignment.GetMembership() != nil)
	c.awaitStop(e.life, max(grace, e.warning.grace(ran)))
	return c.result(exit)
}

func (c *command) Stop(outcome messages.Outcome, reason string) {
	c.stop(verdict{outcome: outcome, reason: reason})
}

func (c *command) stop(v verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verdict != nil {
		return
	}
	c.verdict = &v
	close(c.stopped)
	if c.interrupt != nil {
		c.interrupt()
	}
	if c.process != nil {
		c.process.Stop()
	}
}

func (c *command) Renew(lease time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lease = lease
	if c.process != nil {
		c.process.Renew(lease)
	}
}

// Suspended returns the time that does not count against the command's timeout: for which it was suspended, or its files
// were being read. Having this method also tells the Worker that the command enforces its own timeout.
func (c *command) Suspended() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	suspended := c.onFiles.read(time.Now())
	if c.process != nil {
		suspended += c.process.Suspended()
	}
	return suspended
}

func (*command) Saved(uint64)       {}
func (*command) Deliver(*wire.Mail) {}

// handBack returns the result for a command that the machine lacked the resources to start. It does not count as an
// attempt.
func (c *command) handBack() *wire.Result {
	c.output.log.Close()
	return &wire.Result{Attempt: c.assignment.GetAttempt(), Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true}
}

func (c *command) result(exit process.Exit) *wire.Result {
	c.mu.Lock()
	v := c.verdict
	c.mu.Unlock()
	switch {
	case exit.TimedOut:
		// A command that had already been told to stop cannot time out, so the timeout must have come before any other
		// verdict.
		v = &verdict{outcome: messages.Outcome_OUTCOME_TIMED_OUT, reason: c.assignment.TimeoutReason()}
	case exit.OutOfMemory:
		// The same holds for a command that has passed its limit.
		v = passedLimit(c.assignment.GetMemoryLimit())
	case v == nil:
		v = verdictOf(exit)
		if c.explain != nil {
			c.explain(v)
		}
	}
	if len(exit.Leftovers) > 0 {
		c.output.note(leftoverNote(exit))
	}
	result := &wire.Result{
		Attempt: c.assignment.GetAttempt(), ExitCode: proto.Int32(int32(exit.Code)),
		PeakMemory: exit.PeakMemory, CpuNanos: int64(exit.CPUTime),
		LogBytes: c.output.log.Close(), Obstacle: v.obstacle, Leftovers: exit.Leftovers,
	}
	if v.outcome == messages.Outcome_OUTCOME_SUCCEEDED && c.output.capture {
		var err error
		if result.Value, err = wire.PackValue(wire.ValueBytes, c.output.captured, messages.MaxPackedValue); err != nil {
			v = new(tooMuchOutput(err.Error()))
		}
	}
	result.Outcome, result.Error, result.Permanent = v.outcome, v.reason[:min(len(v.reason), messages.MaxReason)], v.permanent
	if v.outcome != messages.Outcome_OUTCOME_SUCCEEDED {
		result.StderrTail = c.output.stderrTail()
	}
	return result
}

func leftoverNote(exit process.Exit) string {
	names := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, strings.Join(exit.Leftovers, ", "))
	return fmt.Sprintf("ended what was still running %s after the command had exited: %s", exit.Lingered.Round(100*time.Millisecond), names)
}

// verdictOf turns a command's exit into a verdict. It marks no failure as permanent, because a program or a folder that
// is missing here may exist on another worker.
func verdictOf(exit process.Exit) *verdict {
	v := &verdict{outcome: messages.Outcome_OUTCOME_FAILED}
	switch {
	case exit.LeaseEnded:
		v.outcome, v.reason = messages.Outcome_OUTCOME_LOST, leaseEnded
	case exit.Err != nil:
		v.reason = exit.Err.Error()
		v.obstacle = obstacles[exit.Obstacle]
	case exit.Signal != "":
		v.reason = "killed by " + exit.Signal
	case exit.Code != 0:
		v.reason = fmt.Sprintf("exit status %d", exit.Code)
	default:
		v.outcome = messages.Outcome_OUTCOME_SUCCEEDED
	}
	return v
}
