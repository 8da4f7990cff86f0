package actors

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// tally counts for the metrics as changes are committed, so that reading them costs the same
// however much work there is.
type tally struct {
	mu                  sync.Mutex
	jobs, workflows     messages.Counts
	forgotten, rebuilds int64
	built               bool
}

// startBuild resets the counts of live jobs and workflows, because the new actors report them again.
func (t *tally) startBuild() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.built {
		t.rebuilds++
	}
	t.built, t.jobs.Waiting, t.jobs.Running, t.workflows.Running = true, 0, 0, 0
}

// adopt counts a workflow whose actors have just been spawned, along with its waiting and running jobs.
func (t *tally) adopt(counts *messages.Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workflows.Running++
	t.jobs.Waiting += counts.GetWaiting()
	t.jobs.Running += counts.GetRunning()
}

// addDormant counts workflows that have no actors, or takes them off again.
func (t *tally) addDormant(workflows, jobs int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workflows.Running += workflows
	t.jobs.Waiting += jobs
}

// move records a change in a workflow's job counts. The totals of finished jobs never fall, even when a retry revives
// some.
func (t *tally) move(from, to *messages.Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs.Waiting += to.GetWaiting() - from.GetWaiting()
	t.jobs.Running += to.GetRunning() - from.GetRunning()
	t.jobs.Succeeded += max(0, to.GetSucceeded()-from.GetSucceeded())
	t.jobs.Failed += max(0, to.GetFailed()-from.GetFailed())
	t.jobs.Cancelled += max(0, to.GetCancelled()-from.GetCancelled())
	t.jobs.Skipped += max(0, to.GetSkipped()-from.GetSkipped())
}

func (t *tally) retire(state messages.State) {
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

func (t *tally) forgot(workflows int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgotten += workflows
}

func (t *tally) read() *wire.Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &wire.Tally{
		Jobs: proto.CloneOf(&t.jobs), Workflows: proto.CloneOf(&t.workflows), ForgottenWorkflows: t.forgotten, Rebuilds: t.rebuilds,
	}
}
