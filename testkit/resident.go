package testkit

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file is simulated resident programs, and the promises about them.

// programTakesToEnd is how long a program holds its room once it has been told to end.
const programTakesToEnd = 10 * time.Millisecond

// program is the process of a resident program.
type program struct {
	serial int
	// first is the job for which it was started, and idleSince when its last one ended.
	first           *wire.Assignment
	idleSince       time.Duration
	crashed, ending bool
	cancelWatch     func()
	programFiles
}

func (p *program) serialOrZero() int {
	if p == nil {
		return 0
	}
	return p.serial
}

// Programs is how many resident programs are alive on its machine, with a job or without.
func (w *Worker) Programs() int {
	w.pool.sim.enter()
	return len(w.executor.programs)
}

// joinProgram hands a resident job to its program, which it starts if need be.
func (e *execution) joinProgram() {
	if len(e.Program) == 0 {
		return
	}
	x := e.executor
	if p := x.programs[e.ProgramNumber]; p != nil && p.isOutdatedFor(e) {
		x.removeProgram(e.ProgramNumber)
	}
	if x.programs[e.ProgramNumber] == nil {
		e.startProgram()
	}
	e.program = x.programs[e.ProgramNumber]
	e.program.noteFilesOf(e)
}

func (e *execution) startProgram() {
	x := e.executor
	x.pool.programs++
	e.startedProgram = true
	if x.programs == nil {
		x.programs = map[uint64]*program{}
	}
	x.programs[e.ProgramNumber] = &program{serial: x.pool.programs, first: e.Assignment, cancelWatch: func() {}}
}

// asResident leaves out what cannot happen to a resident job. A program that has started is not stopped by what its machine
// lacks, and what it leaves running lasts as long as it does.
func (e *execution) asResident(exit Exit) Exit {
	exit.NoDirectory = exit.NoDirectory && e.startedProgram
	exit.NoProgram = exit.NoProgram && e.startedProgram
	exit.Leftover = nil
	if exit.Crashes {
		exit.Code = cmp.Or(exit.Code, 1)
	}
	return exit
}

// leaveProgram ends a job's program unless that has answered. The result is nil if the worker has died.
func (e *execution) leaveProgram(result *wire.Result) {
	x := e.executor
	p := x.programs[e.ProgramNumber]
	if p == nil {
		return
	}
	if result != nil {
		result.StartedProgram = e.startedProgram
	}
	outcome := result.GetOutcome()
	answered := outcome == messages.Outcome_OUTCOME_SUCCEEDED || outcome == messages.Outcome_OUTCOME_FAILED
	if e.program != nil && (!answered || p.crashed || result.Obstacle != wire.Result_OBSTACLE_UNSPECIFIED) {
		x.removeProgram(e.ProgramNumber)
		return
	}
	sim := x.pool.sim
	p.idleSince = sim.Elapsed()
	p.cancelWatch = sim.clock.after(messages.ProgramIdleTime+time.Second, false, func() { x.pool.promises.checkEnded(x, p) })
}

func (x *executor) removeProgram(number uint64) {
	if p := x.programs[number]; p != nil {
		p.cancelWatch()
		delete(x.programs, number)
	}
}

func (x *executor) EndProgram(number uint64, ended func()) {
	x.pool.promises.checkHasNoJob(x, number, nil)
	p := x.programs[number]
	if p == nil {
		ended()
		return
	}
	p.ending = true
	p.cancelWatch()
	x.pool.sim.after(programTakesToEnd, func() {
		x.removeProgram(number)
		x.node.do(ended)
	})
}

// checkPrograms checks any job as it starts, since one that is not resident must also have the room that programs held.
func (c *promises) checkPrograms(e *execution) {
	x := e.executor
	if (len(e.Program) > 0) != (e.ProgramNumber > 0) {
		c.broken("attempt %d has the program %x, and was given the number %d", e.Attempt, e.Program, e.ProgramNumber)
	}
	if len(e.Program) > 0 {
		c.checkHasNoJob(x, e.ProgramNumber, e)
	}
	if p := x.programs[e.ProgramNumber]; p != nil {
		p.cancelWatch()
		c.checkSuits(p, e)
	}
	if len(x.programs) > 0 {
		c.checkRoomWithPrograms(x)
	}
}

func (c *promises) checkHasNoJob(x *executor, number uint64, except *execution) {
	for _, id := range slices.Sorted(maps.Keys(x.running)) {
		if other := x.running[id]; other != except && other.ProgramNumber == number {
			c.broken("program %d on %s is taken for idle while it has attempt %d", number, x.worker.Name(), other.Attempt)
		}
	}
}

// checkSuits checks that a job would have started the same process as the one that it is handed to.
func (c *promises) checkSuits(p *program, e *execution) {
	first := p.first
	sameStep := first.Workflow == e.Workflow && first.Step == e.Step || first.ProgramIsShared && e.ProgramIsShared
	sameRoom := first.Resources.GetMemory() == e.Resources.GetMemory() && first.MemoryLimit == e.MemoryLimit &&
		slices.Equal(first.Resources.GetGpuIds(), e.Resources.GetGpuIds())
	sameStart := bytes.Equal(first.Program, e.Program) && slices.Equal(first.Args, e.Args) && first.Cwd == e.Cwd && slices.Equal(first.Env, e.Env)
	if p.ending || !sameStep || !sameRoom || !sameStart {
		c.broken("attempt %d was handed to the program of attempt %d, which is ending or was started otherwise", e.Attempt, first.Attempt)
	}
}

func (c *promises) checkRoomWithPrograms(x *executor) {
	var memory int64
	gpus := map[string]int64{}
	isOver := false
	take := func(r *messages.Resources) {
		memory += r.GetMemory()
		for _, id := range r.GetGpuIds() {
			gpus[id] += min(r.MilliGpus, 1000)
			isOver = isOver || gpus[id] > 1000
		}
	}
	hasJob := map[uint64]bool{}
	for _, e := range x.running {
		take(e.Resources)
		hasJob[e.ProgramNumber] = true
	}
	for number, p := range x.programs {
		if !hasJob[number] {
			take(p.first.Resources)
		}
	}
	if isOver || memory > x.worker.info.Capacity.Memory {
		c.broken("the jobs and the idle programs on %s hold more memory or GPUs than it has", x.worker.Name())
	}
}

// checkEnded is called for a program that has been idle for too long, and has not been told to end.
func (c *promises) checkEnded(x *executor, p *program) {
	w := x.worker
	switch {
	case closed(w.actors.Done()):
		c.broken("a resident program has outlived %s", w.Name())
	case !w.node.paused && w.disturbed < p.idleSince:
		c.broken("a resident program on %s has been idle for more than %s", w.Name(), messages.ProgramIdleTime)
	}
}
