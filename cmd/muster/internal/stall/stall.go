// Package stall tells someone who waits for a workflow why nothing of it runs.
package stall

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	patience = 5 * time.Second
	// briefest is how long jobs must be counted as running to have run, if none of them finishes. A worker that cannot start
	// a job takes one now and then to try again, and hands it straight back.
	briefest = time.Second
	// mostSteps is how many waiting steps are named. Those that are ready come first, and the rest wait for them.
	mostSteps = 3
)

// Notice gives the answer of `muster why`, once, when no job has run for five seconds. Of a pause it tells at once.
type Notice struct {
	client  messages.Client
	console *terminal.Console
	where   *target.Flags
	timer   *time.Timer
	stop    context.CancelFunc
	teller  sync.WaitGroup

	mu   sync.Mutex
	last *messages.WorkflowStatus
	// ranAt is when a job was last known to have run, and runningSince when the count of running jobs last left zero.
	ranAt, runningSince time.Time
}

// Start counts from now, until [Notice.Stop].
func Start(ctx context.Context, client messages.Client, console *terminal.Console, where *target.Flags, workflow int64) *Notice {
	n := &Notice{client: client, console: console, where: where, timer: time.NewTimer(patience), last: &messages.WorkflowStatus{Id: workflow}}
	n.ranAt = time.Now()
	ctx, n.stop = context.WithCancel(ctx)
	n.teller.Go(func() { n.await(ctx) })
	return n
}

// Update takes each status that a watch gives, which must not change afterwards.
func (n *Notice) Update(status *messages.WorkflowStatus) {
	n.mu.Lock()
	defer n.mu.Unlock()
	wasRunning := n.last.Counts.GetRunning() > 0
	if finished(n.last) != finished(status) || wasRunning && time.Since(n.runningSince) >= briefest {
		n.ranAt = time.Now()
	}
	if !wasRunning {
		n.runningSince = time.Now()
	}
	n.tellOfPause(status)
	n.last = status
	n.timer.Reset(patience - time.Since(n.ranAt))
}

func (n *Notice) tellOfPause(status *messages.WorkflowStatus) {
	switch {
	case status.Paused == n.last.Paused, status.State.Final():
	case status.Paused:
		n.console.Say("workflow %d is paused, so no more of its jobs start until `%s`", status.Id, n.where.Suggest("unpause", strconv.FormatInt(status.Id, 10)))
	default:
		n.console.Say("workflow %d is no longer paused", status.Id)
		n.ranAt = time.Now()
	}
}

// Stop returns once nothing more will be said.
func (n *Notice) Stop() {
	n.stop()
	n.teller.Wait()
}

func finished(status *messages.WorkflowStatus) int64 {
	return status.GetCounts().GetSucceeded() + status.GetCounts().GetFailed()
}

func (n *Notice) await(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.timer.C:
		}
		if waits := n.waits(ctx); len(waits) > 0 {
			n.tell(waits)
			return
		}
		n.timer.Reset(patience)
	}
}

// waits is empty unless the workflow stands still. Errors are left for the watch to report.
func (n *Notice) waits(ctx context.Context) []*messages.Wait {
	n.mu.Lock()
	last, idle := n.last, time.Since(n.ranAt)
	n.mu.Unlock()
	if last.Counts.GetRunning() > 0 || last.Paused || idle < patience {
		return nil
	}
	ref := &messages.WorkflowRef{Id: last.Id}
	why, err := messages.Call(ctx, n.client, &messages.WhyRequest{Workflow: ref})
	if err != nil {
		return nil
	}
	// The watch falls behind while its reader is slow or this process is suspended, so confirm with the leader that
	// nothing has run.
	fresh, err := messages.Call(ctx, n.client, &messages.GetWorkflowRequest{Workflow: ref})
	if err != nil || fresh.Status.GetCounts().GetRunning() > 0 || finished(fresh.Status) != finished(last) {
		return nil
	}
	return why.Waits
}

func (n *Notice) tell(waits []*messages.Wait) {
	for _, wait := range waits[:min(len(waits), mostSteps)] {
		n.console.Say("nothing has run for %v: step %q %s", patience, wait.Step, terminal.Text(wait.Reason))
	}
	if more := len(waits) - mostSteps; more > 0 {
		n.console.Say("muster why lists %s", terminal.Count(int64(more), "more waiting step"))
	}
}
