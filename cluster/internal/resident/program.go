// Package resident runs programs that are started once, and handed one job after another.
//
// A program reads its jobs from descriptor 3 and answers on descriptor 4. The worker holds those pipes itself, and the two for
// its output, so a quick job costs five system calls. A helper of package process supervises the program, and ends it and its
// descendants if the worker dies.
//
// Relaying through the helper would double the switches between processes. The helper only supervises, and is started afresh
// with the program's ends of the pipes, since passing descriptors later would need a socket. They are pipes because /dev/fd/3
// cannot be opened for a socket on Linux. The worker keeps a copy of the program's descriptor 3, and the bytes left in it tell
// a program that never took its job from one that died of it. Timeouts are the worker's, as a resident job has no lease.
//
// An answer repeats its job's id, which counts the jobs of the process. So a second answer cannot pass for the next job's, and
// no job needs a handshake.
package resident

import (
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/process"
)

// Host is what programs need of their worker.
type Host struct {
	// Start is [process.Runner.Start], or stands in front of it.
	Start func(process.Spec, func(process.Exit)) *process.Process
	// Warn tells the user something about the program that no job's result will say. It is called with no lock held.
	Warn func(text string)
}

// Program is a resident program, which takes one job at a time. It starts a process whenever it has a job and none is running.
// Its methods never block.
type Program struct {
	host Host

	// mu guards the program, its instances and its job. It is never held while anything blocks.
	mu      sync.Mutex
	current *instance
	// onEnd is called when the present process is gone.
	onEnd  []func()
	claims []string
}

// New returns a program that has no process yet.
func New(host Host) *Program { return &Program{host: host} }

// Run hands the program a job. The one before must be done.
func (p *Program) Run(job *Job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	job.program = p
	job.startClock(time.Now())
	if p.current == nil {
		p.start(job)
		return
	}
	job.suspendedBefore = p.current.process.Suspended()
	p.current.hand(job)
}

// start is called with mu held.
func (p *Program) start(job *Job) {
	in := &instance{Program: p, job: job, exited: make(chan struct{})}
	job.started = true
	spec := job.Spec
	spec.Connect = in.connect
	p.current = in
	in.process = p.host.Start(spec, in.finish)
	if len(p.claims) > 0 {
		in.process.Claim(p.claims)
	}
}

// Claim is [process.Process.Claim] for the program's present process and for later ones.
func (p *Program) Claim(paths []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil && len(paths)+len(p.claims) > 0 {
		p.current.process.Claim(paths)
	}
	p.claims = paths
}

// End ends the process, and then calls ended. An idle one is first given a moment to exit by itself. One that has a job is killed.
func (p *Program) End(ended func()) {
	p.mu.Lock()
	in := p.current
	if in == nil {
		p.mu.Unlock()
		ended()
		return
	}
	defer p.mu.Unlock()
	p.onEnd = append(p.onEnd, ended)
	if in.job == nil {
		in.retire()
		return
	}
	in.job.stopped = true
	in.leaving = true
	in.process.Kill()
}

// Shed ends the process if it has no job, so that the machine has room for another. The next job starts a new one.
func (p *Program) Shed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in := p.current; in != nil && in.job == nil {
		in.retire()
	}
}

// IsRunning reports whether the program has a process.
func (p *Program) IsRunning() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current != nil
}
