package progress

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/selection"
	"github.com/muster/muster/messages"
)

// mostAnnounced is how many jobs that had not started one cancellation lists for watches, which bounds a response. Output
// that is printed in order then need not wait for them.
const mostAnnounced = 4096

// CancelJobs cancels those of the named jobs that wait or, unless onlyWaiting, run, and says how many they are. The caller has the attempts in
// stops stopped, and each job is cancelled when its attempt has ended, unless that settles it otherwise. The view must
// include every change so far.
func (w *Workflow) CancelJobs(view records.View, now time.Time, named *messages.JobSelection, onlyWaiting bool, reason string) (count int64, stops []*Attempt, err error) {
	s, jobs, err := w.selected(named)
	if err != nil || w.Over() || s.record.State.Final() {
		return 0, nil, err
	}
	if onlyWaiting {
		for _, attempt := range w.attemptsOf(s, jobs) {
			if s.IsGang() {
				return 0, nil, nil
			}
			jobs.Remove(indexset.One(attempt.Index))
		}
	}
	mayBeRedone := slices.Contains(w.doubtful(), s)
	if mayBeRedone && s.HasLateItems() && len(named.Indexes) > 0 {
		return 0, nil, messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"a retry may give step %q other items, so its indexes may change; cancel the whole step, or wait until it has started again", s.Name)
	}
	idle, err := w.findIdleWaiting(view, s, jobs)
	if err != nil {
		return 0, nil, err
	}
	stops = w.attemptsOf(s, jobs)
	again := slices.DeleteFunc(s.waitingAgain(), func(j *job) bool { return !jobs.Has(j.id.Index) })
	count = idle.Len() + int64(len(again)+len(stops))
	if count == 0 && !s.unexpanded() && !mayBeRedone {
		return 0, nil, nil
	}
	reason = Clip(reason)
	list := s.withPicked(jobs, stops, reason, mayBeRedone)
	if err := s.checkRanges(list); err != nil {
		return 0, nil, err
	}

	w.setExceptions(s, list)
	for _, j := range again {
		w.close(j, cancelled)
	}
	w.move(s, waiting, cancelled, idle.Len()+int64(len(again)))
	w.announce(s, idle)
	w.takeOutOfQueue(s, jobs)
	w.advance(w.finishIfDone(s)...)
	if !w.begun && w.hasNothingToStart() {
		// It would otherwise wait for its start time, or for other workflows, only to end.
		w.Cancel(now, reason)
	}
	return count, stops, nil
}

// findIdleWaiting gives those of the jobs that wait and are not open. Only a retry can make a job with a finished record wait.
func (w *Workflow) findIdleWaiting(view records.View, s *step, jobs *indexset.Set) (*indexset.Set, error) {
	idle, reader := &indexset.Set{}, w.jobsOf(view, s)
	add := func(span indexset.Span, state messages.State) {
		if state == waiting {
			idle.Add(span)
		}
	}
	if s.hasRevived() {
		return idle, s.eachIdle(reader, jobs, add)
	}
	for span := range jobs.Within(s.allJobs()) {
		if err := reader.EachUnplaced(&s.placed, span, add); err != nil {
			return nil, err
		}
	}
	return idle, nil
}

// withPicked gives the step's exceptions once the jobs are cancelled. Untried jobs that have already been given up stay as
// they are, but a job that runs among them is stopped, and a redo passes over them.
func (s *step) withPicked(jobs *indexset.Set, stops []*Attempt, reason string, mayBeRedone bool) exception.List {
	own := exception.OfStep(s.record)
	pick := func(rule exception.Rule) exception.Rule {
		return exception.Rule{Revival: rule.Revival, Rest: cancelled, Cause: reason, Picked: true}
	}
	list := s.exceptions.Rewrite(own, own, jobs, func(rule exception.Rule) exception.Rule {
		if rule.Rest != 0 {
			rule.Picked = rule.Picked || mayBeRedone
			return rule
		}
		return pick(rule)
	})
	var placed indexset.Set
	for _, attempt := range stops {
		if rule := list.At(attempt.Index, own); !rule.Picked || rule.Rest != cancelled {
			placed.Add(indexset.One(attempt.Index))
		}
	}
	return list.Rewrite(own, own, &placed, pick)
}

// announce lists the jobs one by one, because a span would need the feature "runs".
func (w *Workflow) announce(s *step, jobs *indexset.Set) {
	if jobs.Len() > mostAnnounced {
		return
	}
	for span := range jobs.Within(s.allJobs()) {
		for index := span.First; index <= span.Last; index++ {
			w.finishing.Add(s.Number, indexset.One(index))
		}
	}
}

func (w *Workflow) takeOutOfQueue(s *step, jobs *indexset.Set) {
	if s.isRunningGang() {
		w.stop(s, cancelled)
		return
	}
	for span := range jobs.Within(s.allJobs()) {
		s.ready.Remove(span)
		s.withheld.Remove(span)
		s.singled.Remove(span)
		s.giveUpBlocked(span)
	}
	if s.offered {
		// The new edition offers what is left. It would pass over a step that ends first, so that is withdrawn here.
		w.change.Queue.Withdrawn = append(w.change.Queue.Withdrawn, s.Number)
		w.editionDue = true
	}
}

func (w *Workflow) hasNothingToStart() bool {
	mayGetJobs := func(s step) bool { return s.unexpanded() && !s.ruleOf(1).Picked }
	return w.status.Counts.Waiting+w.status.Counts.Running == 0 && !slices.ContainsFunc(w.steps, mayGetJobs)
}

// WhyStopping gives the reason with which an attempt's job was cancelled by name, and reports whether it was.
func (w *Workflow) WhyStopping(attempt *Attempt) (reason string, picked bool) {
	rule := w.steps[attempt.Step.Number].ruleOf(attempt.Index)
	return rule.Cause, rule.Picked
}

// countStopping counts the jobs that were cancelled by name and have yet to stop.
func (w *Workflow) countStopping() (count int64) {
	for _, j := range w.attempts.Values() {
		if _, picked := w.WhyStopping(j.attempt); picked {
			count++
		}
	}
	return count
}

// IsStoppingAGang reports whether a gang has been cancelled and some of its members still run. A retry must wait for them,
// since a gang can start again only from scratch.
func (w *Workflow) IsStoppingAGang() bool {
	return slices.ContainsFunc(w.steps, func(s step) bool { return s.IsGang() && s.record.Rest != 0 && s.record.Counts.Running > 0 })
}

// describeCancelled says which of a step's jobs were cancelled, and why if a user has said.
func (s *step) describeCancelled() string {
	text := fmt.Sprintf("step %q was cancelled", s.Name)
	switch c := s.record.Counts; {
	case c.Cancelled == c.Total() || c.Cancelled == 0:
	case c.Cancelled == 1:
		text = fmt.Sprintf("1 of the %d jobs of step %q was cancelled", c.Total(), s.Name)
	default:
		text = fmt.Sprintf("%d of the %d jobs of step %q were cancelled", c.Cancelled, c.Total(), s.Name)
	}
	if at := slices.IndexFunc(s.exceptions, func(r exception.Range) bool { return r.Picked && r.Rest == cancelled && r.Cause != "" }); at >= 0 {
		text += fmt.Sprintf(" (%s)", s.exceptions[at].Cause)
	}
	return Clip(text)
}

// CheckSelection refuses what [Workflow.CancelJobs] would, for a workflow that has ended and so need not be loaded.
func CheckSelection(view records.View, workflow int64, named *messages.JobSelection) error {
	p, err := records.PlanOf(view, workflow)
	if err != nil {
		return err
	}
	planned, err := selection.Step(workflow, p, named)
	if err != nil {
		return err
	}
	record, err := records.StepRecordOf(view, workflow, p, planned.Number)
	if err == nil {
		_, err = selection.Indexes(planned, record, named.Indexes)
	}
	return err
}
