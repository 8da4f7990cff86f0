package worker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/environment"
	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// aheadLife is how long a job that was sent ahead may wait for its slot before it is given back. By then the job in the
// slot has proved to be a long one, and a recall or a cancellation from the leader may have been lost.
const aheadLife = time.Second

type aheadDue struct{}

// task is an attempt on the worker. It first waits, then has an execution, and finally has a result. The worker keeps
// it until the leader has acknowledged the result.
type task struct {
	*wire.Assignment
	execution      Execution
	result         *wire.Result
	started, ended time.Time
	// startBy is set only for a task that was sent ahead. The task is given back if it has not started by then.
	startBy  time.Time
	stopping bool
	timeout  seam.Timer
	lease    time.Time
	// slotNumber is the MUSTER_SLOT of a command that has started.
	slotNumber int
	// frozen is for how long the worker has been frozen since the task started.
	frozen time.Duration
	// checkpoint is the task's latest checkpoint, until the leader says that it is saved.
	checkpoint *wire.Checkpoint
	delivery
}

func (t *task) stop(outcome messages.Outcome, reason string) {
	if t.execution != nil && !t.stopping {
		t.stopping = true
		t.execution.Stop(outcome, reason)
	}
}

// tasks is what a worker holds. The worker keeps its own account of its room, so that it never runs
// more than fits even while attempts that the leader has given up are still stopping.
type tasks struct {
	byID map[uint64]*task
	// waiting holds those that have not started, in the order in which they came.
	waiting     []*task
	used        placement.Usage
	slotNumbers environment.SlotNumbers
	// busy holds the slots in which something runs.
	busy       map[uint64]bool
	aheadTimer seam.Timer
	// seen is the sequence number of the last assignment received, and confirmed is the last value of seen sent to the
	// leader.
	seen, confirmed uint64
	checking        map[int64]bool
	reports
}

func newTasks() tasks {
	return tasks{byID: map[uint64]*task{}, busy: map[uint64]bool{}, checking: map[int64]bool{}}
}

func (ts *tasks) all() []*task {
	return slices.SortedFunc(maps.Values(ts.byID), func(a, b *task) int { return cmp.Compare(a.Attempt, b.Attempt) })
}

func (ts *tasks) held(now time.Time) []*wire.Held {
	held := make([]*wire.Held, 0, len(ts.byID))
	for _, t := range ts.all() {
		entry := &wire.Held{Attempt: t.Attempt}
		if t.execution != nil {
			entry.RunningNanos, entry.Resources = int64(t.runningTime(now)), cmp.Or(t.Resources, &messages.Resources{})
		}
		held = append(held, entry)
	}
	return held
}

func (w *Actor) obey(ctx actor.Context, actions *wire.Actions) {
	needsLease := false
	for _, a := range actions.GetAssignments() {
		if a.GetSequence() > w.seen {
			w.seen, needsLease = a.Sequence, needsLease || a.LeaseNanos > 0
			w.accept(a)
		}
	}
	for _, id := range actions.GetAcknowledged() {
		if t := w.byID[id]; t != nil && t.result != nil {
			w.forget(t)
		} else if t != nil {
			w.abort(t, messages.Outcome_OUTCOME_LOST, "the leader has given this attempt up")
		}
	}
	for _, abort := range actions.GetAborts() {
		if t := w.byID[abort.GetAttempt()]; t != nil {
			w.abort(t, abort.Outcome, abort.Reason)
			if t.result != nil && abort.Outcome == messages.Outcome_OUTCOME_LOST {
				w.forget(t)
			}
		}
	}
	for _, id := range actions.GetRecalls() {
		if t := w.byID[id]; t != nil && t.execution == nil {
			w.abort(t, 0, "")
		}
	}
	for _, saved := range actions.GetSaved() {
		if t := w.byID[saved.GetAttempt()]; t != nil && t.execution != nil {
			t.execution.Saved(saved.Sequence)
			if saved.Sequence >= t.checkpoint.GetSequence() {
				t.checkpoint = nil
				w.delivered(t)
			}
		}
	}
	w.renew(actions.GetLease())
	for _, check := range actions.GetChecks() {
		w.check(ctx, check)
	}
	w.startWaiting(ctx)
	if needsLease || actions.GetProbe() {
		w.sendHeartbeat(ctx, actions.GetProbe())
	}
	for _, mail := range actions.GetMail() {
		w.deliver(ctx, mail)
	}
	w.reportSoon(ctx)
	w.leaveIfDone(ctx)
}

func (w *Actor) accept(a *wire.Assignment) {
	if w.byID[a.Attempt] != nil {
		return
	}
	t := &task{Assignment: a}
	if a.Slot != a.Attempt && a.Membership == nil {
		t.startBy = w.Clock.Now().Add(aheadLife)
	}
	w.byID[a.Attempt] = t
	w.waiting = append(w.waiting, t)
	if w.leaving {
		w.abort(t, 0, "")
	}
}

// abort stops a task that runs, and gives back one that has not started.
func (w *Actor) abort(t *task, outcome messages.Outcome, reason string) {
	t.stop(outcome, reason)
	if t.execution == nil && t.result == nil {
		t.result, t.ended = frames.Unstarted(t.Attempt), w.Clock.Now()
		w.enqueue(t, true)
	}
}

// giveBackAhead gives back the waiting jobs that were sent ahead. It runs at the start of a session, because any recall
// or cancellation of them that was sent in the previous session may have been lost.
func (w *Actor) giveBackAhead() {
	for _, t := range w.waiting {
		if !t.startBy.IsZero() {
			w.abort(t, 0, "")
		}
	}
}

func (w *Actor) forget(t *task) {
	delete(w.byID, t.Attempt)
	w.delivered(t)
	t.forgotten = true
}

func (w *Actor) renew(lease *wire.Lease) {
	for _, id := range lease.GetAttempts() {
		t := w.byID[id]
		if t == nil {
			continue
		}
		if end := w.born.Add(time.Duration(lease.SentNanos + t.LeaseNanos)); end.After(t.lease) {
			t.lease = end
			if t.execution != nil {
				t.execution.Renew(end)
			}
		}
	}
}

// startWaiting starts each waiting task for which there is room. It starts nothing while the worker is cut off from the
// leader, because the job may have been cancelled or given to another worker.
func (w *Actor) startWaiting(ctx actor.Context) {
	now := w.Clock.Now()
	w.waiting = slices.DeleteFunc(w.waiting, func(t *task) bool {
		ahead := !t.startBy.IsZero()
		if ahead && !now.Before(t.startBy) || w.overRation(t) {
			w.abort(t, 0, "")
		}
		if t.result != nil {
			return true
		}
		if !w.welcomed || w.busy[t.Slot] || t.LeaseNanos > 0 && !t.lease.After(now) || !w.used.Admits(w.Info, t.Resources) {
			if ahead && !w.aheadTimer.IsSet() {
				w.aheadTimer.Set(w.Runtime, t.startBy.Sub(now), ctx.Self(), aheadDue{})
			}
			return false
		}
		w.busy[t.Slot], t.started = true, now
		w.used.Add(t.Resources, 1)
		t.execution = w.Start(w.withEnvironment(t), t.lease, w.reporter(ctx, t.Attempt))
		w.watchTimeout(ctx, t)
		return true
	})
}

func (w *Actor) check(ctx actor.Context, check *wire.Check) {
	if id := check.GetWorkflow(); !w.checking[id] {
		w.checking[id] = true
		report := w.reporter(ctx, 0)
		w.Machine.Check(check, func(verdict *wire.Verdict) {
			verdict.Workflow = id
			report(verdict)
		})
	}
}

func (w *Actor) deliver(ctx actor.Context, mail *wire.Mail) {
	if mail.GetKind() == wire.Mail_KIND_ROLL_CALL {
		w.post(ctx, &wire.Mail{Kind: mail.Kind, Workflow: mail.Workflow, Step: mail.Step, Round: mail.Round, Port: int32(w.Machine.FreePort())})
		return
	}
	for _, id := range mail.GetTo() {
		if t := w.byID[id]; t != nil && t.execution != nil {
			t.execution.Deliver(mail)
		}
	}
}

// post sends mail in a frame of its own. Without a session it drops the mail, which is safe because the sender asks
// again.
func (w *Actor) post(ctx actor.Context, mail *wire.Mail) {
	if frame := w.frame(); w.welcomed {
		frame.Body = &wire.WorkerFrame_Report{Report: &wire.Report{Mail: []*wire.Mail{mail}}}
		ctx.Send(w.peer, frame)
	}
}

// reporter returns the callback through which the executor reports. Reports collect in an inbox outside the mailbox, so
// that many of them cost one message, and those that wait there survive a panic.
func (w *Actor) reporter(ctx actor.Context, attempt uint64) func(proto.Message) {
	handle, clock, self := w.handle, w.Clock, ctx.Self()
	return func(message proto.Message) {
		at := clock.Now()
		handle.mu.Lock()
		handle.inbox = append(handle.inbox, news{attempt, message, at})
		first := len(handle.inbox) == 1
		handle.mu.Unlock()
		if first {
			handle.root.Send(self, readInbox{})
		}
	}
}

func (w *Actor) readInbox(ctx actor.Context) {
	w.handle.mu.Lock()
	inbox := w.handle.inbox
	w.handle.inbox = nil
	w.handle.mu.Unlock()
	for _, n := range inbox {
		switch message := n.message.(type) {
		case *wire.Result:
			w.finish(w.byID[n.attempt], message, n.at)
		case *wire.Checkpoint:
			if t := w.byID[n.attempt]; t != nil && t.execution != nil && message.Sequence > t.checkpoint.GetSequence() {
				message.Attempt, t.checkpoint = n.attempt, message
				w.enqueue(t, true)
			}
		case *wire.Mail:
			if t := w.byID[n.attempt]; t != nil {
				message.Workflow, message.Step, message.From, message.Rank = t.Workflow, t.Step, t.Attempt, t.Membership.GetRank()
				w.post(ctx, message)
			}
		case *wire.Verdict:
			delete(w.checking, message.Workflow)
			w.verdicts, w.urgent = append(w.verdicts, message), true
		}
	}
	w.followRation(ctx)
	w.startWaiting(ctx)
	w.reportSoon(ctx)
	w.leaveIfDone(ctx)
}

func (w *Actor) finish(t *task, result *wire.Result, at time.Time) {
	t.timeout.Cancel()
	delete(w.busy, t.Slot)
	w.slotNumbers.Release(t.slotNumber)
	w.used.Add(t.Resources, -1)
	result.Attempt, result.RunningNanos = t.Attempt, max(1, int64(at.Sub(t.started)))
	succeeded := result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED
	if !succeeded {
		result.Cause = failure.Pattern(result, t.Assignment)
	}
	t.execution, t.checkpoint, t.result, t.ended = nil, nil, result, at
	w.enqueue(t, !succeeded || !w.wellStocked(t.Slot))
}

// wellStocked reports whether so many tasks are waiting for a slot that the leader need not hear of a result at once.
func (w *Actor) wellStocked(slot uint64) bool {
	const enough = 8
	behind := 0
	for _, t := range w.waiting {
		if t.Slot == slot {
			behind++
			if behind == enough {
				return true
			}
		}
	}
	return false
}
