package progress

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// step is a step in progress. Its waiting jobs are those in ready and blocked, those in own that have no attempt, and those
// that were sent ahead. Its done jobs are only in the store.
type step struct {
	*plan.Step
	record *wire.StepRecord
	// exceptions holds the ranges of jobs that were cancelled or retried apart from the rest.
	exceptions exception.List
	// parents counts the step's parents that have not ended.
	parents int
	// ready holds the jobs that any grant may take, and is empty unless the step is offered. withheld holds those that
	// would be ready, but for being in blocked.
	ready, withheld, blocked indexset.Set
	placed                   records.Placed
	// singled holds the ready jobs that were offered one by one, for their large inputs. They are not in ready.
	singled indexset.Set
	// own holds the open jobs that have a record of their own, by index.
	own map[int64]*job
	// ahead counts the jobs that are placed but still counted as waiting.
	ahead int64
	// offered says that the Prorater knows of its waiting jobs. queued counts the places that it has been asked for on
	// behalf of ready jobs, and has yet to grant.
	offered bool
	queued  int64
	// failedStarts counts how often in a row its resident program could not start.
	failedStarts int32
	// granted holds the places of a gang that has yet to start on them.
	granted []placement.Grant
	// formation counts how often the gang has been given a new actor within its revival.
	formation int
	// bars lists the workers that could not start the step's jobs. The Prorater shares the list, so it is replaced,
	// never changed.
	bars  []*wire.BarRecord
	dirty bool
	// postponed says that it is in the workflow's list of that name.
	postponed bool
	following
	delays
}

// DeferredRead is a step that must read what is committed before its jobs can be offered.
type DeferredRead struct {
	Step    int
	Revival int32
}

// move counts n jobs of a step as being in another state.
func (w *Workflow) move(s *step, from, to messages.State, n int64) {
	for _, counts := range [...]*messages.Counts{s.record.Counts, w.status.Counts} {
		*countOf(counts, from) -= n
		*countOf(counts, to) += n
	}
	if from == succeeded && s.record.Counts.Succeeded == 0 {
		w.clearSums(s)
	}
	w.touch(s)
}

func countOf(c *messages.Counts, state messages.State) *int64 {
	switch state {
	case waiting:
		return &c.Waiting
	case running:
		return &c.Running
	case succeeded:
		return &c.Succeeded
	case failed:
		return &c.Failed
	case cancelled:
		return &c.Cancelled
	}
	return &c.Skipped
}

func (w *Workflow) jobsOf(view records.View, s *step) *records.StepJobs {
	return records.JobsOf(view, w.ID(), s.Number, s.record).With(s.exceptions)
}

func (w *Workflow) countParents() {
	w.unfinished = 0
	for i := range w.steps {
		s := &w.steps[i]
		if !s.record.State.Final() {
			w.unfinished++
		}
		s.parents = 0
		for _, edge := range s.Parents {
			if !w.steps[edge.Step.Number].record.State.Final() {
				s.parents++
			}
		}
	}
}

// advance starts, skips or ends those of the steps that are due for it, and then any steps that this frees in turn. A step is
// not skipped until all its parents have ended, so that a step with after_any never runs at the same time as one of its
// ancestors.
func (w *Workflow) advance(steps ...*step) {
	for i := 0; i < len(steps); i++ {
		s := steps[i]
		if w.mayStart(s) && w.redoIfOutdated(s) {
			w.startOrSkip(s)
			for _, follower := range s.Followers {
				steps = append(steps, &w.steps[follower.Number])
			}
		}
		steps = append(steps, w.finishIfDone(s)...)
	}
}

func (w *Workflow) mayStart(s *step) bool {
	return s.record.State == waiting && w.status.State == running && w.begun && (s.parents == 0 || w.mayStartEarly(s))
}

func (w *Workflow) startOrSkip(s *step) {
	if cause := w.reasonToSkip(s); cause != "" {
		s.record.Reason = cause
		w.stop(s, skipped)
		return
	}
	s.record.State = running
	s.record.Survivors = w.countSurvivors(s)
	if s.IsGang() && s.ruleOf(1).Picked {
		w.stop(s, cancelled)
		w.touch(s)
		return
	}
	w.reopen(s)
}

func (w *Workflow) reasonToSkip(s *step) string {
	for _, edge := range s.Parents {
		if parent := &w.steps[edge.Step.Number]; !edge.Any && !edge.ByItem && parent.record.State != succeeded {
			return parent.cause()
		}
	}
	return w.lackOfSurvivors(s)
}

// cause says why a step did not succeed. A skipped step passes on the first cause.
func (s *step) cause() string {
	switch r := s.record; {
	case r.State == skipped:
		return r.Reason
	case r.State == cancelled || r.Reason == "" && len(r.Failures) == 0:
		return s.describeCancelled()
	case r.Reason != "":
		return fmt.Sprintf("step %q failed: %s", s.Name, r.Reason)
	case r.Counts.Total() == 1:
		return fmt.Sprintf("step %q failed: %s", s.Name, r.Failures[0].Cause)
	default:
		return fmt.Sprintf("step %q failed: %d of its %d jobs failed, the first with: %s",
			s.Name, r.Counts.Failed, r.Counts.Total(), r.Failures[0].Cause)
	}
}

// reopen offers the jobs of a ready step, now or once it has been prepared.
func (w *Workflow) reopen(s *step) {
	w.touch(s)
	if s.unexpanded() || s.hasRevived() || s.IsGang() {
		w.change.DeferredReads = append(w.change.DeferredReads, DeferredRead{s.Number, s.record.Round})
	} else {
		w.offer(s)
	}
}

func (s *step) unexpanded() bool { return s.HasLateItems() && !s.record.Expanded }
func (s *step) hasRevived() bool { return s.record.Round > 0 && s.placed.Any() }

// Prepare carries out a deferred read. The view must include the commit of the change that asked for it.
func (w *Workflow) Prepare(view records.View, deferred DeferredRead) error {
	if deferred == surveyRead {
		return w.continueSurvey(view)
	}
	s := &w.steps[deferred.Step]
	if s.record.State != running || s.record.Round != deferred.Revival || s.record.Rest != 0 {
		return nil
	}
	if s.IsGang() {
		return w.formGang(view, s)
	}
	var err error
	if s.unexpanded() {
		err = w.expand(view, s)
	}
	if err == nil && s.hasRevived() && s.record.Rest == 0 {
		err = w.jobsOf(view, s).AddRevived(&s.ready)
		// A step that was redone may have had more jobs before.
		s.ready.Remove(indexset.Span{First: s.record.Counts.Total() + 1, Last: messages.MaxJobs})
	}
	if err != nil {
		return err
	}
	if s.record.Rest == 0 {
		w.offer(s)
	}
	w.advance(w.finishIfDone(s)...)
	return nil
}

// expand builds a step's items from its parent's accepted results. A job of the parent that ran twice therefore
// contributes its items only once.
func (w *Workflow) expand(view records.View, s *step) error {
	// The step and each of its heirs may have a job for every item.
	room := (messages.MaxJobs - w.status.Counts.Total()) / int64(1+len(s.Heirs))
	rows, items, err := records.FromItems(view, w.ID(), s.Step, room)
	if err == nil && w.ClaimOutputs != nil && s.HasLateOutputs() {
		err = w.ClaimOutputs(records.WithTable(view, rows), w.ID(), w.plan, s.Step)
	}
	if messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS {
		return err
	}
	w.touch(s)
	if err != nil {
		s.record.Reason = Clip(err.Error())
		w.stop(s, failed)
		return nil
	}
	w.change.Rows = slices.AppendSeq(w.change.Rows, slices.Chunk(rows, 1))
	w.countJobs(s, items)
	w.cancelPicked(s)
	w.expandHeirs(s, items)
	return nil
}

// countJobs gives a step with late items its jobs.
func (w *Workflow) countJobs(s *step, items int64) {
	s.record.Expanded = true
	s.record.Counts.Waiting += s.JobsFor(items)
	w.status.Counts.Waiting += s.JobsFor(items)
	w.touch(s)
}

// stop starts no more jobs of a step. Those that wait go to the state rest, at a cost that does not
// depend on how many they are.
func (w *Workflow) stop(s *step, rest messages.State) {
	if s.record.Rest != 0 {
		return
	}
	s.record.Rest = rest
	w.withdraw(s)
	for _, j := range s.waitingAgain() {
		w.close(j, rest)
	}
	w.move(s, waiting, rest, s.record.Counts.Waiting-s.ahead)
}

// finishIfDone ends a step that has no job left, and gives the children that may have waited only for it.
func (w *Workflow) finishIfDone(s *step) (ready []*step) {
	w.skipStranded(s)
	r := s.record
	if r.State.Final() || s.hasJobsLeft() || w.keepOpen(s) {
		return nil
	}
	r.State = s.finalState()
	if r.State == skipped && r.Reason == "" {
		r.Reason = cmp.Or(r.SkipCause, fmt.Sprintf("the skipped jobs of step %q have not been retried", s.Name))
	}
	s.offered = false
	w.touch(s)
	w.unfinished--
	for _, edge := range s.Children {
		child := &w.steps[edge.Step.Number]
		child.parents--
		if child.parents <= len(child.Follow) {
			ready = append(ready, child)
		}
	}
	return ready
}

// hasJobsLeft holds for a step that has yet to start or to get its items, whatever it counts, unless it was stopped.
func (s *step) hasJobsLeft() bool {
	r := s.record
	return r.Counts.Waiting+r.Counts.Running > 0 || r.Rest == 0 && (r.State == waiting || s.unexpanded())
}

// keepOpen reports whether a step that has no job left must not end yet, because a step that it follows has not, or
// because it may have to be redone.
func (w *Workflow) keepOpen(s *step) bool {
	if w.status.State != running || len(s.Follow) == 0 && !s.Repeatable || s.parents == 0 && !w.outdated(s) {
		return false
	}
	if s.isRunningGang() {
		// The retry could not suspend it while it ran.
		s.record.State = waiting
		w.postpone(s)
	}
	return true
}

func (s *step) finalState() messages.State {
	switch r := s.record; {
	case r.Counts.Failed > 0:
		return failed
	case r.State == waiting || s.unexpanded():
		return r.Rest
	case r.Counts.Cancelled > 0:
		return cancelled
	case r.Counts.Skipped > 0 || r.Rest == skipped:
		return cmp.Or(r.Rest, skipped)
	}
	return succeeded
}

// noteFailure counts a failed job under its cause.
func (s *step) noteFailure(cause failure.Cause, index int64) {
	s.record.Failures = failure.Count(s.record.Failures, failure.Cause{Message: Clip(cause.Message), Pattern: Clip(cause.Pattern)}, index)
}
