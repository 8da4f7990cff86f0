package executor

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/cluster/internal/resident"
	"github.com/muster/muster/cluster/internal/staging"
	"github.com/muster/muster/messages/wire"
)

// programWarningInterval keeps the programs of many slots from all saying the same.
const programWarningInterval = 10 * time.Second

// programs is the resident programs, by the numbers that the Worker gives them.
type programs struct {
	mu       sync.Mutex
	byNumber map[uint64]*program
	ending   sync.WaitGroup
	warnedAt time.Time
}

// program is a resident program with its files, which only its job in hand may use.
type program struct {
	*resident.Program
	home    staging.Home
	sources sources
}

// endProcess returns once the program has no process. It must have no job.
func (p *program) endProcess() {
	gone := make(chan struct{})
	p.End(func() { close(gone) })
	<-gone
}

func (e *Executor) programFor(a *wire.Assignment) *program {
	p := &e.programs
	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.byNumber[a.ProgramNumber]
	if found == nil {
		name := fmt.Sprintf("the resident program of step %q", a.Step)
		found = &program{Program: resident.New(resident.Host{Start: e.startProgram, Warn: func(text string) { e.warnOfProgram(name + " " + text) }})}
		p.byNumber[a.ProgramNumber] = found
	}
	return found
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
func (e *Executor) EndProgram(number uint64, ended func()) {
	p := &e.programs
	p.mu.Lock()
	program := p.byNumber[number]
	delete(p.byNumber, number)
	p.ending.Add(1)
	p.mu.Unlock()
	if program == nil {
		ended()
		p.ending.Done()
		return
	}
	program.End(func() {
		ended()
		// This may be the Worker's own goroutine, which must not wait for the disk.
		go func() {
			defer p.ending.Done()
			e.warnOfFolder(program.home.Clear())
		}()
	})
}

// shed ends the idle processes, which hold what the machine is short of.
func (p *programs) shed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, program := range p.byNumber {
		program.Shed()
	}
}

// closePrograms returns when every program is gone, with its folder.
func (e *Executor) closePrograms() {
	p := &e.programs
	p.mu.Lock()
	numbers := slices.Collect(maps.Keys(p.byNumber))
	p.mu.Unlock()
	for _, number := range numbers {
		e.EndProgram(number, func() {})
	}
	p.ending.Wait()
}
