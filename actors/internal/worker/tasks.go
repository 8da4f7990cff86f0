package worker

import (
	"cmp"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/environment"
	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/idmap"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/programs"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// task is an attempt on the worker. It first waits, then has an execution, and finally has a result. The worker keeps
// it until the leader has acknowledged the result.
type task struct {
	*wire.Assignment
	execution Execution
	result    *wire.Result
	// slot is the slot in which it waits or runs.
	slot           *slot
	started, ended time.Time
	// startBy is set only for a task that was sent ahead. The task is given back if it has not started by then.
	startBy  time.Time
	stopping bool
	timeout  seam.Timer
	lease    time.Time
	// slotNumber is the MUSTER_SLOT of a command that has started.
	slotNumber int
	// program is the one that a resident job was given. That holds the slot number.
	program *programs.Program
	// frozen is for how long the worker has been frozen since the task started.
	frozen time.Duration
	// checkpoint is the task's latest checkpoint, until the leader says that it is saved.
	checkpoint *wire.Checkpoint
	// heardProgress is the last progress that was sent in this session.
	heardProgress *messages.Progress
	// aborted says that the leader, or the worker itself, wants no more of it.
	aborted bool
	// checkpointed says that it has made a checkpoint.
	checkpointed bool
	// handBackAt is set once it has started on a worker with a time limit.
	handBackAt time.Time
	// waiter is nil unless it is a function that has waited for other jobs.
	waiter *waits
	delivery
}

func (t *task) waits() bool { return t.execution == nil && t.result == nil }

func (t *task) stop(outcome messages.Outcome, reason string) {
	if t.execution != nil && !t.stopping {
		t.stopping = true
		t.execution.Stop(outcome, reason)
	}
}

// tasks is what a worker holds. The worker keeps its own account of its room, so that it never runs
// more than fits even while attempts that the leader has given up are still stopping.
type tasks struct {
	byID        idmap.Map[task]
	used        placement.Usage
	slotNumbers environment.SlotNumbers
	lineup
	parked
	// seen is the sequence number of the last assignment received, and confirmed is the last value of seen sent to the
	// leader.
	seen, confirmed uint64
	checking        map[int64]bool
	reports
}

func (ts *tasks) held(now time.Time, welcomed bool) []*wire.Held {
	held := make([]*wire.Held, 0, ts.byID.Len())
	for _, t := range ts.byID.Values() {
		entry := &wire.Held{Attempt: t.Attempt, Parking: t.parkingNow()}
		if t.execution != nil {
			entry.RunningNanos, entry.Resources = int64(t.runningTime(now)), cmp.Or(t.Resources, &messages.Resources{})
			entry.Progress = t.newProgress(welcomed)
			entry.Fetching = t.fetching()
			entry.PeakMemory, entry.CpuNanos = t.usage()
		}
		held = append(held, entry)
	}
	return held
}

func (w *Actor) obey(ctx actor.Context, actions *wire.Actions) {
	needsLease := false
	for _, workflow := range actions.GetEndedWorkflows() {
		w.programs.EndWorkflow(workflow)
	}
	for _, run := range actions.GetAssignments() {
		if run.GetSequence() <= w.seen {
			continue
		}
		if err := w.accept(run); err != nil {
			w.reconnect(ctx, err)
			return
		}
		w.seen = run.Sequence
		needsLease = needsLease || run.LeaseNanos > 0
		// A confirmation waits a moment to travel with a result, unless no result is expected so soon.
		w.urgent = w.urgent || time.Duration(run.EstimateNanos) > reportDelay
	}
	for _, id := range actions.GetAcknowledged() {
		if t := w.byID.Get(id); t != nil && t.result != nil {
			w.forget(t)
		} else if t != nil {
			w.abort(t, messages.Outcome_OUTCOME_LOST, "the leader has given this attempt up")
		}
	}
	for _, abort := range actions.GetAborts() {
		if t := w.byID.Get(abort.GetAttempt()); t != nil {
			w.abort(t, abort.Outcome, abort.Reason)
			if t.result != nil && abort.Outcome == messages.Outcome_OUTCOME_LOST {
				w.forget(t)
			}
		}
	}
	for _, id := range actions.GetRecalls() {
		if t := w.byID.Get(id); t != nil {
			w.giveBack(t)
		}
	}
	for _, saved := range actions.GetSaved() {
		if t := w.byID.Get(saved.GetAttempt()); t != nil && t.execution != nil {
			t.execution.Saved(saved.Sequence)
			if saved.Sequence >= t.checkpoint.GetSequence() {
				t.checkpoint = nil
				w.delivered(t)
			}
		}
	}
	for _, resume := range actions.GetResumes() {
		w.takeResume(resume)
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

func (w *Actor) accept(run *wire.Assignment) error {
	assignments, err := frames.UnfoldAssignment(run)
	if err != nil {
		return err
	}
	startBy := w.Clock.Now().Add(aheadLife)
	for _, a := range assignments {
		if w.byID.Get(a.Attempt) != nil {
			continue
		}
		t := &task{Assignment: a}
		if a.Slot != a.Attempt && a.Membership == nil {
			t.startBy = startBy
		}
		w.byID.Put(a.Attempt, t)
		w.lineUp(t)
		if !w.takesJobs() || t.slot.parked {
			w.giveBack(t)
		}
	}
	return nil
}

// abort stops a task that runs, and gives back one that has not started.
func (w *Actor) abort(t *task, outcome messages.Outcome, reason string) {
	t.aborted = true
	t.stop(outcome, reason)
	w.giveBack(t)
	if t.heldBack {
		w.enqueue(t, true)
	}
}

// giveBack returns a task to the leader if it is still waiting.
func (w *Actor) giveBack(t *task) {
	if t.waits() {
		t.result, t.ended = frames.Unstarted(t.Attempt), w.Clock.Now()
		t.slot.waiting--
		w.enqueue(t, true)
	}
}

func (w *Actor) forget(t *task) {
	w.byID.Delete(t.Attempt)
	w.delivered(t)
	t.forgotten = true
}

func (w *Actor) renew(lease *wire.Lease) {
	for _, id := range lease.GetAttempts() {
		t := w.byID.Get(id)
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

func (w *Actor) check(ctx actor.Context, check *wire.Check) {
	if id := check.GetWorkflow(); !w.checking[id] {
		w.checking[id] = true
		report := w.reporter(ctx, nil)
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
		if t := w.byID.Get(id); t != nil && t.execution != nil {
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
func (w *Actor) reporter(ctx actor.Context, t *task) func(proto.Message) {
	handle, self := w.handle, ctx.Self()
	return func(message proto.Message) { handle.post(self, news{task: t, message: message}) }
}

func (w *Actor) readInbox(ctx actor.Context) {
	inbox := w.handle.takeInbox()
	for _, n := range inbox {
		t := n.task
		switch message := n.message.(type) {
		case nil:
			w.forgetProgram(n.gone)
		case *wire.Result:
			w.finish(t, message, n.at)
		case *wire.Checkpoint:
			if t.execution != nil && message.Sequence > t.checkpoint.GetSequence() {
				message.Attempt, t.checkpoint = t.Attempt, message
				t.checkpointed = true
				w.enqueue(t, true)
			}
		case *wire.Parking:
			w.noteWait(ctx, t, message)
		case *wire.Mail:
			if !t.forgotten {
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
	w.endWaits(t)
	w.vacate(t.slot)
	w.slotNumbers.Release(t.slotNumber)
	if t.program != nil {
		w.programs.Release(t.program, at)
	}
	w.used.Add(t.Resources, -1)
	result.Attempt = t.Attempt
	// Only the executor knows how much of a staged job's time went on its files.
	if !t.Stage || result.RunningNanos <= 0 {
		result.RunningNanos = max(1, int64(at.Sub(t.started)))
	}
	w.noteOutliving(t, result)
	// A check that finds that its job has to run has gone as well as one that reuses it.
	wentWell := result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED || result.Unstarted && result.Why != ""
	if !wentWell {
		result.Cause = failure.Pattern(result, t.Assignment)
	}
	t.execution, t.checkpoint, t.result, t.ended = nil, nil, result, at
	w.enqueue(t, !wentWell || t.slot.needsReport(at.Sub(t.started)))
}
