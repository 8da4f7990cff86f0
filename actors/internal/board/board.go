// Package board holds what workers have last said of their running jobs: progress, usage, and whether a job is parked or waits
// for its inputs. The Slaves write it, and reads use it on their callers' goroutines. It is not stored: each build of the
// leader's actors starts with none, and the workers' hellos fill it again.
package board

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Board is safe for concurrent use. Its zero value is empty.
type Board struct {
	mu    sync.Mutex
	notes map[Job]*note
	// fetching holds, by workflow, how far the staged jobs that wait for their inputs have come.
	fetching map[int64]map[Job]*messages.Progress
}

// Job names a job.
type Job struct {
	Workflow int64
	Step     string
	Index    int64
}

type note struct {
	progress *messages.Progress
	parked   bool
	// The usage is that of this attempt.
	attempt              uint64
	peakMemory, cpuNanos int64
}

// Posted says what the board has of one attempt. The Slave keeps it, so that most jobs, which post nothing, take no lock.
type Posted struct{ note, fetching bool }

// Clear empties the board.
func (b *Board) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes = nil
	b.fetching = nil
}

// Post notes what a heartbeat says of a job. Progress and usage stay until there is more, and a wait for inputs only while
// heartbeats repeat it.
func (b *Board) Post(job Job, posted *Posted, said *wire.Held) {
	b.postFetching(job, posted, said.Fetching)
	if said.Progress != nil {
		b.change(job, posted, func(n *note) { n.progress = bounded(said.Progress) })
	}
	if said.PeakMemory > 0 || said.CpuNanos > 0 {
		b.change(job, posted, func(n *note) {
			n.attempt = said.Attempt
			n.peakMemory = max(0, said.PeakMemory)
			n.cpuNanos = max(0, said.CpuNanos)
		})
	}
}

// PostParked notes whether a job has given up its room to wait.
func (b *Board) PostParked(job Job, posted *Posted, parked bool) {
	b.change(job, posted, func(n *note) { n.parked = parked })
}

// Remove is for an attempt that has ended. It must be called before the job's next attempt can be placed.
func (b *Board) Remove(job Job, posted *Posted) {
	b.postFetching(job, posted, nil)
	if !posted.note {
		return
	}
	posted.note = false
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.notes, job)
}

func bounded(said *messages.Progress) *messages.Progress {
	return wire.BoundedProgress(said.Done, said.Total, said.Note)
}

func (b *Board) change(job Job, posted *Posted, apply func(*note)) {
	posted.note = true
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.notes == nil {
		b.notes = map[Job]*note{}
	}
	if b.notes[job] == nil {
		b.notes[job] = &note{}
	}
	apply(b.notes[job])
}

func (b *Board) postFetching(job Job, posted *Posted, said *messages.Progress) {
	if said == nil && !posted.fetching {
		return
	}
	posted.fetching = said != nil
	b.mu.Lock()
	defer b.mu.Unlock()
	if said == nil {
		delete(b.fetching[job.Workflow], job)
		if len(b.fetching[job.Workflow]) == 0 {
			delete(b.fetching, job.Workflow)
		}
		return
	}
	if b.fetching == nil {
		b.fetching = map[int64]map[Job]*messages.Progress{}
	}
	if b.fetching[job.Workflow] == nil {
		b.fetching[job.Workflow] = map[Job]*messages.Progress{}
	}
	b.fetching[job.Workflow][job] = bounded(said)
}

// Describe adds to a running job, as a read gives it, copies of what the board has.
func (b *Board) Describe(job Job, described *messages.Job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if fetching := b.fetching[job.Workflow][job]; fetching != nil {
		described.Fetching = proto.CloneOf(fetching)
	}
	n := b.notes[job]
	if n == nil {
		return
	}
	described.Parked = n.parked
	if n.progress != nil {
		described.Progress = proto.CloneOf(n.progress)
	}
	// A read's snapshot may be of an attempt that has since been replaced.
	if last := len(described.Attempts) - 1; last >= 0 && described.Attempts[last].Id == n.attempt {
		described.Attempts[last].PeakMemory = n.peakMemory
		described.Attempts[last].CpuNanos = n.cpuNanos
	}
}

// Fetches sums up the jobs of a workflow that wait for their inputs, by step.
func (b *Board) Fetches(workflow int64) map[string]*messages.Fetches {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.fetching[workflow]) == 0 {
		return nil
	}
	steps := map[string]*messages.Fetches{}
	for job, progress := range b.fetching[workflow] {
		if steps[job.Step] == nil {
			steps[job.Step] = &messages.Fetches{}
		}
		sum := steps[job.Step]
		sum.Jobs++
		sum.DoneBytes += progress.Done
		sum.TotalBytes += progress.Total
		if progress.Note != "" {
			sum.WaitingForRoom++
		}
	}
	return steps
}
