package testkit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// executor runs what one process is given.
type executor struct {
	pool *Pool
	node *node
	// worker is nil on a leader, which only runs detectors.
	worker  *Worker
	library actors.Library
	env     map[string]string
	running map[uint64]*execution
	// keeper is made for the first command with files on a shared disk.
	keeper *files.Keeper
	// finishing says that the process was told to start no more jobs.
	finishing bool
	// programs holds the resident programs that are alive, by the number that the Worker gave them.
	programs map[uint64]*program
	downloads
}

// execution is an attempt that is running.
type execution struct {
	*wire.Assignment
	executor *executor
	report   func(proto.Message)
	// stopped is set once it has been told to stop.
	stopped            *wire.Result
	ignoresTerm, ended bool
	endedAt            time.Duration
	lease              time.Time
	// These cancel its timers.
	cancelEnd, cancelKill, cancelLease, cancelTimeout func()
	// leftover is set from when a command has exited until what it left running has finished.
	leftover *Leftover
	// exitResult is the command's own result, once it has exited.
	exitResult *wire.Result
	functionState
	filesState
	// staged is nil unless it is a command of a staged workflow.
	staged *staging
	// program is the resident program that it was handed to, and startedProgram says that it is that one's first job.
	program        *program
	startedProgram bool
}

func (x *executor) Quality() float64 { return 1 - x.worker.load }

func (x *executor) FreePort() int {
	x.pool.ports++
	return 32768 + x.pool.ports%28000
}

func (x *executor) Check(check *wire.Check, report func(*wire.Verdict)) {
	if check.Function != "" {
		x.detect(check, report)
		return
	}
	report(&wire.Verdict{Cancel: x.pool.files[check.File], Reason: fmt.Sprintf("the file %s appeared", check.File)})
}

func (x *executor) Start(a *wire.Assignment, lease time.Time, report func(proto.Message)) actors.Execution {
	nothing := func() {}
	e := &execution{Assignment: a, executor: x, report: report, cancelEnd: nothing, cancelKill: nothing, cancelLease: nothing, cancelTimeout: nothing}
	x.running[a.Attempt] = e
	x.pool.promises.started(e)
	x.pool.promises.checkGPUs(e)
	x.pool.promises.checkPrograms(e)
	x.pool.promises.checkNotFinishing(e)
	x.pool.sim.noteProgress()
	if a.LeaseNanos > 0 {
		e.Renew(lease)
	}
	takes := cmp.Or(time.Duration(a.EstimateNanos), x.pool.takes)
	if a.Function != "" {
		e.startFunction(takes)
		return e
	}
	if a.Stage {
		e.startStaged(takes)
		return stagedCommand{e}
	}
	e.startCommand(takes)
	return command{e}
}

// command is an execution that enforces its own timeout, as a real one's helper does while the worker is frozen.
type command struct{ *execution }

func (command) Suspended() time.Duration { return 0 }

// timeOut handles a command's timeout. If the command itself has already exited, it only ends what the command left
// running.
func (e *execution) timeOut() {
	if e.exitResult != nil {
		e.endLeftover()
	} else {
		e.Stop(messages.Outcome_OUTCOME_TIMED_OUT, e.TimeoutReason())
	}
}

func (e *execution) startCommand(takes time.Duration) {
	if args, result := e.prepareFiles(); result != nil {
		e.endSoon(result)
	} else {
		e.runCommand(args, takes)
	}
}

// endSoon ends a command that does not start, at a step of its own.
func (e *execution) endSoon(result *wire.Result) {
	e.cancelEnd = e.executor.pool.sim.after(0, func() { e.end(cmp.Or(e.stopped, result)) })
}

func (e *execution) runCommand(args []string, takes time.Duration) {
	p := e.executor.pool
	var exit Exit
	e.joinProgram()
	if p.commands != nil && e.EnvError == "" {
		_, stdin, err := wire.UnpackValue(e.Input)
		if err != nil {
			p.sim.Errorf("the standard input of a command is damaged: %v", err)
		}
		p.sim.expectWakeups()
		exit = p.commands(Command{
			Args: args, Stdin: stdin, Env: e.environment(), Workflow: e.Workflow, Step: e.Step, Index: e.Index, Attempt: int(e.Number), Worker: e.executor.worker,
			Cwd: e.Cwd, Inputs: e.inputs(), Outputs: e.Files.GetOutputs(), execution: e,
			Program: e.program.serialOrZero(), StartsProgram: e.startedProgram,
		})
	}
	e.ignoresTerm = exit.IgnoresTerm
	if e.ended {
		// The command has crashed its own worker.
		return
	}
	if e.program != nil {
		exit = e.asResident(exit)
	}
	if result := e.failureToStart(exit); result != nil {
		e.endSoon(result)
		return
	}
	e.beginWriting(exit)
	e.cancelEnd = p.sim.after(cmp.Or(exit.After, takes), func() {
		if e.outgrows(exit) {
			e.log(true, []byte(exit.Stderr))
			e.end(cmp.Or(e.stopped, e.outOfMemory()))
			return
		}
		e.finishWriting()
		e.log(false, []byte(exit.Stdout))
		e.log(true, []byte(exit.Stderr))
		if exit.Leftover != nil && e.stopped == nil {
			e.linger(exit)
		} else {
			e.end(cmp.Or(e.stopped, e.commandResult(exit)))
		}
	})
	if e.TimeoutNanos > 0 {
		e.cancelTimeout = p.sim.after(time.Duration(e.TimeoutNanos), e.timeOut)
	}
}

// failureToStart gives nil for a command that starts.
func (e *execution) failureToStart(exit Exit) *wire.Result {
	switch {
	case e.EnvError != "":
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Obstacle: wire.Result_OBSTACLE_ENVIRONMENT, Error: e.EnvError}
	case exit.NoDirectory:
		return &wire.Result{
			Outcome: messages.Outcome_OUTCOME_FAILED, Obstacle: wire.Result_OBSTACLE_DIRECTORY, ExitCode: proto.Int32(126),
			Error: fmt.Sprintf("working directory %q does not exist", e.Cwd),
		}
	case exit.NoProgram:
		return &wire.Result{
			Outcome: messages.Outcome_OUTCOME_FAILED, Obstacle: wire.Result_OBSTACLE_PROGRAM, ExitCode: proto.Int32(127),
			Error: fmt.Sprintf("%q: program not found in PATH", e.Args[0]),
		}
	}
	return nil
}

func (e *execution) commandResult(exit Exit) *wire.Result {
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, ExitCode: proto.Int32(int32(exit.Code)), PeakMemory: exit.Memory}
	var err error
	if e.program != nil {
		e.program.crashed = exit.Crashes
		exit.Stdout = exit.Answer
	}
	if exit.Code != 0 {
		err, result.StderrTail = fmt.Errorf("exit status %d", exit.Code), exit.Stderr
	} else if e.Capture {
		result.Value, err = wire.PackValue(wire.ValueBytes, []byte(exit.Stdout), messages.MaxPackedValue)
		if err != nil && e.program != nil && e.staged != nil {
			answer := []byte(exit.Answer)
			e.staged.largeAnswer = &outgoing{hash: sha256.Sum256(answer), content: answer}
			return result
		}
		result.Permanent = err != nil
	}
	if err != nil {
		result.Outcome, result.Error = messages.Outcome_OUTCOME_FAILED, err.Error()
	}
	return result
}

func (e *execution) log(stderr bool, data []byte) { e.executor.pool.logs.add(e.Attempt, stderr, data) }

func (e *execution) Stop(outcome messages.Outcome, reason string) {
	if e.ended || e.stopped != nil {
		return
	}
	e.stopped = &wire.Result{Outcome: outcome, Error: reason}
	if e.Function != "" {
		e.stopFunction()
		return
	}
	var delay time.Duration
	if e.ignoresTerm && (e.staged == nil || !e.staged.hasExited) {
		delay = time.Duration(e.KillAfterNanos)
	}
	e.cancelKill = e.executor.pool.sim.after(delay, func() { e.end(e.stopped) })
}

func (e *execution) Renew(lease time.Time) {
	if sim := e.executor.pool.sim; !e.ended {
		e.cancelLease()
		e.lease = lease
		e.cancelLease = sim.clock.after(lease.Sub(sim.Now()), false, func() { e.Stop(messages.Outcome_OUTCOME_LOST, "its lease ran out") })
	}
}

// end reports the result, unless that is nil because the worker has died.
func (e *execution) end(result *wire.Result) {
	if e.ended {
		return
	}
	e.cancelEnd()
	e.cancelTimeout()
	if e.leftover != nil && result != nil {
		result.Leftovers = []string{e.leftover.Program}
		e.log(true, fmt.Appendf(nil, "muster: ended what was still running after the command had exited: %s\n", e.leftover.Program))
		e.leftover = nil
	}
	if e.collectOutputs(result) {
		return
	}
	e.ended, e.endedAt = true, e.executor.pool.sim.Elapsed()
	e.cancelKill()
	e.cancelLease()
	e.finishFiles(result)
	e.leaveProgram(result)
	e.executor.pool.sim.expectDelay(time.Duration(result.GetDelayNanos()))
	delete(e.executor.running, e.Attempt)
	e.executor.pool.promises.ended(e, result)
	if result != nil {
		result.LogBytes = e.executor.pool.logs.size(e.Attempt)
		e.executor.node.do(func() { e.report(result) })
	}
}

func (x *executor) killAll() {
	for _, id := range slices.Sorted(maps.Keys(x.running)) {
		x.running[id].end(nil)
	}
	for _, number := range slices.Sorted(maps.Keys(x.programs)) {
		x.removeProgram(number)
	}
}
