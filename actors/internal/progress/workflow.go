package progress

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/idmap"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	waiting   = messages.State_STATE_WAITING
	running   = messages.State_STATE_RUNNING
	succeeded = messages.State_STATE_SUCCEEDED
	failed    = messages.State_STATE_FAILED
	cancelled = messages.State_STATE_CANCELLED
	skipped   = messages.State_STATE_SKIPPED
)

// Workflow is a workflow in progress.
type Workflow struct {
	plan   *plan.Plan
	status *messages.WorkflowStatus
	steps  []step
	// unfinished counts the steps that have not ended.
	unfinished int
	// begun says that the workflows which this one is after have succeeded.
	begun bool
	gate  startGate
	// update is set while the workflow has yet to find all the jobs that it keeps from an earlier one.
	update   *update
	attempts idmap.Map[job]
	slots    idmap.Map[slot]
	// postponed holds the outdated steps that wait for running jobs to end before they are redone.
	postponed []*step
	alarms    alarms

	// Eventful makes Flush fill in the Events of each change.
	Eventful bool
	// Layout must be set before any job is placed or blocked.
	Layout *Layout
	// ClaimOutputs, if set, is given the new items of a step with each.from before its jobs or its heirs' may make files. An
	// error fails the step.
	ClaimOutputs func(view records.View, workflow int64, p *plan.Plan, origin *plan.Step) error
	// usesRuns says that the mark of the feature "runs" is in the store, or will be by the end of the next change.
	usesRuns bool
	// usesSnooze says the same of the feature "snooze".
	usesSnooze bool
	// stepStored says that a step's record has been written. In a workflow of one job it may never be.
	stepStored bool

	change Change
	unsaved
	kin
	steered
	// located is nil unless the workflow is staged.
	located *located
}

// Change is what has happened since the last Flush.
type Change struct {
	// Rows are pieces of a list of items, which may be too large for one commit. They go before
	// Writes, and nothing reads them until Writes is committed.
	Rows   []records.Writes
	Writes records.Writes
	// Queue is for the Prorater, which may be told before the writes are committed.
	Queue placement.Update
	// EndedParents lists the jobs whose children are to be cancelled, in a later change.
	EndedParents []family.Parent
	// Bars lists the new bars, which the caller only logs.
	Bars []Bar
	// RevisedGangs holds the steps whose Gang actors must take up new settings.
	RevisedGangs []*plan.Step
	// The remaining fields must not be acted on until the writes are committed. Status is nil if nothing changed.
	Status  *messages.WorkflowStatus
	Started []*Attempt
	// Recalled holds the attempts that are to be given back unless they have started.
	Recalled      []*Attempt
	DeferredReads []DeferredRead
	Gangs         []Gang
	Events        []*messages.JobEvent
}

// New starts a workflow that has just been submitted. It fills in the rest of status and takes ownership of it.
func New(p *plan.Plan, status *messages.WorkflowStatus) *Workflow {
	w := blank(p, status)
	status.State, status.Counts = running, &messages.Counts{}
	status.Keep = p.Spec.Keep
	for i := range w.steps {
		w.steps[i].record = records.Untouched(p.Steps[i])
		status.Counts.Waiting += p.Steps[i].Jobs
	}
	w.countParents()
	w.beginFollowing()
	w.setStartTime()
	w.dirty = true
	return w
}

// Load reads a workflow as it was committed.
func Load(view records.View, id int64) (*Workflow, error) {
	status, err := records.StatusOf(view, id)
	if err != nil {
		return nil, err
	}
	p, err := records.PlanOf(view, id)
	if err != nil {
		return nil, err
	}
	w := blank(p, status)
	w.stepStored = view.Get(records.Step(id, 0)) != nil
	w.usesRuns = view.Get(runsMark) != nil
	for i := range w.steps {
		if err := w.loadStep(view, &w.steps[i]); err != nil {
			return nil, err
		}
	}
	w.countParents()
	w.loadStartGate()
	if err := w.loadUpdate(view); err != nil {
		return nil, err
	}
	if err := w.loadChild(view); err != nil {
		return nil, err
	}
	if err := w.loadOpenJobs(view); err != nil {
		return nil, err
	}
	if err := w.loadHistory(view); err != nil {
		return nil, err
	}
	if err := w.loadFollowing(view); err != nil {
		return nil, err
	}
	for i := range w.steps {
		switch s := &w.steps[i]; {
		case s.record.State != running:
		case s.unexpanded() && s.HasLateOutputs():
			// Its outputs must be claimed along with its items, and ClaimOutputs is not set yet.
			w.reopen(s)
		default:
			if err := w.Prepare(view, DeferredRead{i, s.record.Round}); err != nil {
				return nil, err
			}
		}
	}
	return w, nil
}

func (w *Workflow) loadStep(view records.View, s *step) (err error) {
	if s.record, err = records.StepRecordOf(view, w.ID(), w.plan, s.Number); err != nil {
		return err
	}
	if s.exceptions, err = records.JobsOf(view, w.ID(), s.Number, s.record).Exceptions(); err != nil {
		return err
	}
	if err := w.jobsOf(view, s).LoadPlaced(&s.placed); err != nil {
		return err
	}
	return w.loadBars(view, s)
}

func blank(p *plan.Plan, status *messages.WorkflowStatus) *Workflow {
	w := &Workflow{plan: p, status: status, steps: make([]step, len(p.Steps)), located: newLocated(p)}
	for i := range w.steps {
		w.steps[i].Step = p.Steps[i]
	}
	return w
}

// ID is the workflow's id.
func (w *Workflow) ID() int64 { return w.status.Id }

// Plan is the workflow as it now runs: its settings may have been changed.
func (w *Workflow) Plan() *plan.Plan { return w.plan }

// replan goes on with a plan that differs only in its settings.
func (w *Workflow) replan(p *plan.Plan) {
	w.plan = p
	for i := range w.steps {
		w.steps[i].Step = p.Steps[i]
	}
	w.change.Writes.Put(records.Spec(w.ID()), p.Spec)
}

// Status gives a copy of the status, committed or not. The copy shares the times, the leftovers and the notices, which
// are replaced and never changed.
func (w *Workflow) Status() *messages.WorkflowStatus {
	s, c := w.status, w.status.Counts
	return &messages.WorkflowStatus{
		Id: s.Id, Name: s.Name, State: s.State, Reason: s.Reason, Version: s.Version, Key: s.Key, Submitter: s.Submitter,
		SubmittedAt: s.SubmittedAt, EndedAt: s.EndedAt, CancelledAt: s.CancelledAt, RetriedAt: s.RetriedAt, Leftovers: s.Leftovers,
		Reused: s.Reused, Notices: s.Notices, StartsAt: s.StartsAt, Keep: s.Keep,
		Schedule: s.Schedule, ScheduledBy: s.ScheduledBy, DueAt: s.DueAt, Parent: s.Parent, Weight: s.Weight, Paused: s.Paused,
		Counts: &messages.Counts{
			Waiting: c.GetWaiting(), Running: c.GetRunning(), Succeeded: c.GetSucceeded(),
			Failed: c.GetFailed(), Cancelled: c.GetCancelled(), Skipped: c.GetSkipped(),
		},
	}
}

// Over reports whether the workflow has ended, or has been stopped and is about to.
func (w *Workflow) Over() bool { return w.status.State != running || w.unfinished == 0 }

// Upstream lists the workflows that must succeed before this one begins. It returns none once a job has been placed,
// because they must all have succeeded by then.
func (w *Workflow) Upstream() []int64 {
	if len(w.plan.Spec.After) == 0 || slices.ContainsFunc(w.steps, func(s step) bool { return s.placed.Any() }) {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(w.plan.Spec.After)))
}

// Begin lets the steps start. An update first finds the jobs that it keeps, and a delayed workflow waits for
// [Workflow.ReachStart].
func (w *Workflow) Begin() {
	if w.update != nil {
		w.deferSurvey()
		return
	}
	if w.gate.closed {
		w.gate.wanted = true
		return
	}
	w.begun = true
	var ready []*step
	for i := range w.steps {
		if s := &w.steps[i]; s.record.State == waiting && s.parents <= len(s.Follow) {
			ready = append(ready, s)
		}
	}
	w.advance(ready...)
}

// Skip fails a workflow that has not begun, and skips all of it.
func (w *Workflow) Skip(reason string) { w.halt(failed, skipped, reason) }

// Cancel starts no more jobs, and the workflow ends when the running ones have ended. It returns false if the workflow
// was already over.
func (w *Workflow) Cancel(now time.Time, reason string) bool {
	if w.Over() {
		return false
	}
	w.status.CancelledAt = timestamppb.New(now)
	w.halt(cancelled, cancelled, reason)
	return true
}

// Abandon fails the workflow at once, giving up the attempts that run.
func (w *Workflow) Abandon(now time.Time, reason string) {
	w.halt(failed, cancelled, reason)
	for _, attempt := range w.Running() {
		w.End(now, &wire.Result{Attempt: attempt.ID, Outcome: messages.Outcome_OUTCOME_CANCELLED, Error: reason})
	}
}

func (w *Workflow) halt(state, rest messages.State, reason string) {
	if w.Over() {
		return
	}
	w.status.State, w.status.Reason, w.dirty = state, Clip(reason), true
	w.status.Paused = false
	for i := range w.steps {
		if s := &w.steps[i]; !s.record.State.Final() {
			w.stop(s, rest)
			if rest == skipped {
				s.record.Reason = w.status.Reason
			}
			w.finishIfDone(s)
		}
	}
}

func (w *Workflow) conclude(now time.Time) {
	w.status.EndedAt, w.dirty = timestamppb.New(now), true
	w.status.Paused = false
	w.change.Writes.End(w.status)
	if w.status.State != running {
		return
	}
	w.status.State, w.status.Reason = w.verdict()
}

// verdict says how a workflow ends whose steps all have. A failure counts for more than a cancellation.
func (w *Workflow) verdict() (state messages.State, reason string) {
	state = succeeded
	for i := range w.steps {
		s := &w.steps[i]
		switch r := s.record; {
		case r.State == failed:
			return failed, s.cause()
		case state == cancelled:
		case r.State == cancelled || r.Counts.Cancelled > 0:
			state, reason = cancelled, s.describeCancelled()
		case state == succeeded && r.State == skipped && (len(s.Parents) == 0 || r.HasExceptions && r.Counts.Skipped > 0):
			// A retry of other jobs has left it out. Any other step is skipped for one that failed or had no items.
			state, reason = failed, s.cause()
		}
	}
	return state, reason
}

// Clip cuts a reason or an error to its limit.
func Clip(text string) string {
	if len(text) <= messages.MaxReason {
		return text
	}
	return fmt.Sprintf("%s... (%d more bytes)", text[:messages.MaxReason-32], len(text)-messages.MaxReason+32)
}
