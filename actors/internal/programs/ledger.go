// Package programs decides which of a worker's resident programs gets a job, and which of the idle ones must end.
//
// The leader books room only for jobs. So an idle program holds memory and GPUs that the leader takes to be free, and must be
// gone before a job that needs them starts.
//
// The Worker keeps that account, and holds a job back until the programs in its way have gone. So nothing about programs is
// stored or reported, and a new leader has nothing to learn. Placement guesses from its own decisions where programs are idle,
// and a wrong guess costs one start. The Worker also picks the process for each job, so the real and the simulated executor
// decide nothing.
package programs

import (
	"bytes"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Program is a place for one process. The executor starts another in it if the last has died.
type Program struct {
	// Number is unique on the worker, and SlotNumber is the program's MUSTER_SLOT.
	Number     uint64
	SlotNumber int

	name      []byte
	resources *messages.Resources
	// workflow is the one with which it ends, or zero if it is shared.
	workflow int64
	// unwanted says that its workflow ended while it had a job.
	unwanted  bool
	idleSince time.Time
}

// Ledger holds the programs of one worker. The zero value has none.
type Ledger struct {
	last uint64
	busy map[uint64]*Program
	// peak is the most that have had jobs at once, and never more than there are.
	peak int
	// idle is in the order in which their last jobs ended.
	idle []*Program
	// ending holds those that have been told to end and are not yet gone. due holds those of them that Due has yet to give.
	ending, due []*Program
}

// Take gives an idle program that can run a job, or nil. It prefers the one that worked last, so that those which are not
// needed grow old.
func (l *Ledger) Take(job *wire.Assignment) *Program {
	if len(job.Program) == 0 {
		return nil
	}
	for i, p := range slices.Backward(l.idle) {
		if bytes.Equal(p.name, job.Program) {
			l.idle = slices.Delete(l.idle, i, i+1)
			l.busy[p.Number] = p
			return p
		}
	}
	return nil
}

// Add gives a job a new program.
func (l *Ledger) Add(job *wire.Assignment, slotNumber int) *Program {
	l.last++
	p := &Program{Number: l.last, SlotNumber: slotNumber, name: job.Program, resources: job.Resources}
	if !job.ProgramIsShared {
		p.workflow = job.Workflow
	}
	if l.busy == nil {
		l.busy = map[uint64]*Program{}
	}
	l.busy[p.Number] = p
	return p
}

// Release notes that a program's job has ended.
func (l *Ledger) Release(p *Program, now time.Time) {
	l.peak = max(l.peak, len(l.busy))
	delete(l.busy, p.Number)
	p.idleSince = now
	if p.unwanted {
		l.end(p)
	} else {
		l.idle = append(l.idle, p)
	}
}

// MakeRoom reports whether a job can start a process now, beside the jobs that use this much and the programs that have none.
// If it cannot, the programs that are in its way are made due to end, the longest idle first.
func (l *Ledger) MakeRoom(worker *messages.WorkerInfo, used *placement.Usage, need *messages.Resources) bool {
	if len(l.idle)+len(l.ending) == 0 {
		return true
	}
	lack := used.Lack(worker, need)
	for _, p := range l.idle {
		lack.Add(p.resources, 1)
	}
	// Those on its GPUs go first, as their memory may then be enough.
	for _, eases := range []func(*messages.Resources) bool{lack.GPUEasedBy, lack.EasedBy} {
		l.endIdleIf(func(p *Program) bool {
			inTheWay := eases(p.resources)
			if inTheWay {
				lack.Add(p.resources, -1)
			}
			return inTheWay
		})
	}
	for _, p := range l.ending {
		lack.Add(p.resources, 1)
	}
	return !lack.Any()
}

// Expire makes the programs due that have been idle for too long, or are too many for the worker. It gives the
// time at which the next will have been idle for too long, or zero.
func (l *Ledger) Expire(now time.Time, worker *messages.WorkerInfo) (next time.Time) {
	l.peak = min(l.peak, len(l.busy)+len(l.idle))
	for len(l.idle) > 0 {
		oldest := l.idle[0]
		next = oldest.idleSince.Add(messages.ProgramIdleTime)
		if now.Before(next) && len(l.idle) <= max(placement.IdleProgramsFor(worker), 2*l.peak) {
			return next
		}
		l.idle = slices.Delete(l.idle, 0, 1)
		l.end(oldest)
	}
	return time.Time{}
}

// EndWorkflow makes the programs of a workflow due. One that has a job becomes due when that ends.
func (l *Ledger) EndWorkflow(workflow int64) {
	l.endIdleIf(func(p *Program) bool { return p.workflow == workflow })
	for _, p := range l.busy {
		p.unwanted = p.unwanted || p.workflow == workflow
	}
}

// EndIdle makes all the idle programs due.
func (l *Ledger) EndIdle() {
	l.endIdleIf(func(*Program) bool { return true })
}

func (l *Ledger) endIdleIf(must func(*Program) bool) {
	kept := l.idle[:0]
	for _, p := range l.idle {
		if must(p) {
			l.end(p)
		} else {
			kept = append(kept, p)
		}
	}
	clear(l.idle[len(kept):])
	l.idle = kept
}

func (l *Ledger) end(p *Program) {
	l.ending = append(l.ending, p)
	l.due = append(l.due, p)
}

// Due gives the programs that must now be told to end, each once. They keep their room until [Ledger.Gone].
func (l *Ledger) Due() []*Program {
	due := l.due
	l.due = nil
	return due
}

// Gone notes that nothing is left of a program that was due.
func (l *Ledger) Gone(p *Program) {
	l.ending = slices.DeleteFunc(l.ending, func(other *Program) bool { return other == p })
}
