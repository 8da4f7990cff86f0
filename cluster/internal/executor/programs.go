package executor

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/cluster/internal/resident"
	"github.com/muster/muster/messages/wire"
)

// programWarningInterval keeps the programs of many slots from all saying the same.
const programWarningInterval = 10 * time.Second

// programs is the resident programs, by the numbers that the Worker gives them.
type programs struct {
	mu       sync.Mutex
	byNumber map[uint64]*resident.Program
	ending   sync.WaitGroup
	warnedAt time.Time
}

func (e *Executor) programFor(a *wire.Assignment) *resident.Program {
	p := &e.programs
	p.mu.Lock()
	defer p.mu.Unlock()
	program := p.byNumber[a.ProgramNumber]
	if program == nil {
		name := fmt.Sprintf("the resident program of step %q", a.Step)
		program = resident.New(resident.Host{Start: e.startProgram, Warn: func(text string) { e.warnOfProgram(name + " " + text) }})
		p.byNumber[a.ProgramNumber] = program
	}
	return program
}

func (e *Executor) startProgram(spec process.Spec, done func(process.Exit)) *process.Process {
	if spec.MemoryLimit > 0 {
		e.oomKills.look(time.Now())
	}
	return e.startProcess(spec, done)
}

func (e *Executor) warnOfProgram(text string) {
	p := &e.programs
	p.mu.Lock()
	due := time.Since(p.warnedAt) >= programWarningInterval
	if due {
		p.warnedAt = time.Now()
	}
	p.mu.Unlock()
	if due {
		e.throttle.warn(text)
	}
}

// EndProgram ends a resident program that has no job, and then calls ended.
func (e *Executor) EndProgram(number uint64, ended func()) { e.programs.end(number, ended) }

func (p *programs) end(number uint64, ended func()) {
	p.mu.Lock()
	program := p.byNumber[number]
	delete(p.byNumber, number)
	p.ending.Add(1)
	p.mu.Unlock()
	finish := func() {
		defer p.ending.Done()
		ended()
	}
	if program == nil {
		finish()
		return
	}
	program.End(finish)
}

// shed ends the idle processes, which hold what the machine is short of.
func (p *programs) shed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, program := range p.byNumber {
		program.Shed()
	}
}

// close returns when every program is gone.
func (p *programs) close() {
	p.mu.Lock()
	numbers := slices.Collect(maps.Keys(p.byNumber))
	p.mu.Unlock()
	for _, number := range numbers {
		p.end(number, func() {})
	}
	p.ending.Wait()
}
