// Package tally counts jobs and workflows for the metrics as changes are committed, so that reading the counts costs the same
// however much work there is.
package tally

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Tally is the counts of one term. Its zero value is empty, and any goroutine may use it.
type Tally struct {
	mu                  sync.Mutex
	jobs, workflows     messages.Counts
	forgotten, rebuilds int64
	built               bool
}

// StartBuild resets the counts of live jobs and workflows, because the new actors report them again.
func (t *Tally) StartBuild() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.built {
		t.rebuilds++
	}
	t.built, t.jobs.Waiting, t.jobs.Running, t.workflows.Running = true, 0, 0, 0
}

// Adopt counts a workflow whose actors have just been spawned, along with its waiting and running jobs.
func (t *Tally) Adopt(counts *messages.Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workflows.Running++
	t.jobs.Waiting += counts.GetWaiting()
	t.jobs.Running += counts.GetRunning()
}

// AddDormant counts workflows that have no actors, or takes them off again.
func (t *Tally) AddDormant(workflows, jobs int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workflows.Running += workflows
	t.jobs.Waiting += jobs
}

// Move records a change in a workflow's job counts. The totals of finished jobs never fall, even when a retry revives
// some.
func (t *Tally) Move(from, to *messages.Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs.Waiting += to.GetWaiting() - from.GetWaiting()
	t.jobs.Running += to.GetRunning() - from.GetRunning()
	t.jobs.Succeeded += max(0, to.GetSucceeded()-from.GetSucceeded())
	t.jobs.Failed += max(0, to.GetFailed()-from.GetFailed())
	t.jobs.Cancelled += max(0, to.GetCancelled()-from.GetCancelled())
	t.jobs.Skipped += max(0, to.GetSkipped()-from.GetSkipped())
}

// Retire counts a workflow that has ended.
func (t *Tally) Retire(state messages.State) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workflows.Running--
	switch state {
	case messages.State_STATE_SUCCEEDED:
		t.workflows.Succeeded++
	case messages.State_STATE_CANCELLED:
		t.workflows.Cancelled++
	default:
		t.workflows.Failed++
	}
}

// Forgot counts workflows that have been forgotten.
func (t *Tally) Forgot(workflows int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgotten += workflows
}

// Read gives a copy of the counts.
func (t *Tally) Read() *wire.Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &wire.Tally{
		Jobs: proto.CloneOf(&t.jobs), Workflows: proto.CloneOf(&t.workflows), ForgottenWorkflows: t.forgotten, Rebuilds: t.rebuilds,
	}
}
