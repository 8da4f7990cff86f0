package progress

import (
	"fmt"

	"github.com/muster/muster/actors/internal/carryover"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/steering"
	"github.com/muster/muster/messages/wire"
)

// An update finds all the jobs that it keeps before any of its steps starts. It surveys a portion of its jobs for each
// commit, so neither a snapshot nor a commit grows with the workflow. How far it has come is not stored: a new leader, or a
// retry, surveys from the start and passes over the jobs that are kept already.

// surveyRead is the deferred read that goes on with the survey.
var surveyRead = DeferredRead{Step: -1}

// update is the state of a workflow that has yet to find all the jobs that it keeps.
type update struct {
	record *wire.UpdateRecord
	// earlier and survey are nil until the first portion.
	earlier, later *plan.Plan
	earlierHistory *steering.History
	survey         *carryover.Survey
	// due says that a surveyRead is on its way. There is only ever one, since each relies on the commit of the one before.
	due bool
	// done says that the last portion has been surveyed.
	done bool
}

// Update makes a new workflow keep jobs from an earlier one. It must be called before [Workflow.Begin], and the
// workflow must be stored together with the mark of the feature "runs".
func (w *Workflow) Update(record *wire.UpdateRecord) {
	w.update = &update{record: record}
	w.usesRuns = true
	w.change.Writes.Put(records.Update(w.ID()), record)
}

func (w *Workflow) loadUpdate(view records.View) error {
	if w.plan.Spec.Updates == 0 {
		return nil
	}
	record, err := records.Get[wire.UpdateRecord](view, records.Update(w.ID()))
	if record != nil {
		w.update = &update{record: record}
	}
	return err
}

// keyForJobs is what the keys of the jobs are made from. An update may have the key of the earlier workflow, while its
// indexes stand for other items.
func (w *Workflow) keyForJobs() string {
	if earlier := w.plan.Spec.Updates; earlier != 0 && w.status.Key != "" {
		return fmt.Sprintf("%s@%d", w.status.Key, earlier)
	}
	return w.status.Key
}

func (w *Workflow) deferSurvey() {
	if !w.update.due {
		w.update.due = true
		w.change.DeferredReads = append(w.change.DeferredReads, surveyRead)
	}
}

func (w *Workflow) continueSurvey(view records.View) error {
	w.update.due = false
	if w.Over() {
		return nil
	}
	if w.update.done {
		return w.finishUpdate(view)
	}
	decisions, err := w.surveyPortion(view)
	if err != nil {
		// What has been kept so far stays right, because a job is kept only after all that is above it.
		notice := fmt.Sprintf("no more jobs were kept from workflow %d, so the rest run: %v", w.update.record.Earlier, err)
		w.countNotices(&wire.Result{Notices: []string{notice}})
		w.dirty = true
		return w.finishUpdate(view)
	}
	for _, kept := range decisions.Kept {
		w.keepJob(kept)
	}
	w.update.done = decisions.Done
	w.deferSurvey()
	if decisions.Expand != nil {
		return w.expand(view, &w.steps[decisions.Expand.Number])
	}
	return nil
}

func (w *Workflow) surveyPortion(view records.View) (carryover.Decisions, error) {
	u := w.update
	status, err := records.StatusOf(view, u.record.Earlier)
	if err != nil {
		return carryover.Decisions{}, err
	}
	if status.Version != u.record.Version {
		return carryover.Decisions{}, fmt.Errorf("workflow %d has been retried", status.Id)
	}
	if u.survey == nil {
		if err := w.startSurvey(view); err != nil {
			return carryover.Decisions{}, err
		}
	}
	return u.survey.Continue(newStoredWorkflow(view, status.Id, u.earlier, u.earlierHistory), newStoredWorkflow(view, w.ID(), u.later, nil))
}

func (w *Workflow) startSurvey(view records.View) (err error) {
	u := w.update
	if u.earlier, err = records.PlanOf(view, u.record.Earlier); err != nil {
		return err
	}
	if u.earlierHistory, err = steering.Load(view, u.record.Earlier); err != nil {
		return err
	}
	// Two surveys must decide the same, even if the update is changed between them.
	u.later = w.plan
	if w.history != nil {
		if u.later, err = w.history.PlanAfter(0); err != nil {
			return err
		}
	}
	u.survey = carryover.NewSurvey(u.earlier, u.later)
	return nil
}

func (w *Workflow) keepJob(kept carryover.Kept) {
	s := &w.steps[kept.Step]
	if s.placed.Has(kept.Index) {
		return
	}
	s.placed.Add(indexset.One(kept.Index))
	w.successes = append(w.successes, records.Success{
		Job: records.JobID{Step: kept.Step, Index: kept.Index}, Candidate: kept.Candidate, Result: kept.Result, Reused: true, KeptLog: kept.Log,
	})
	w.move(s, waiting, succeeded, 1)
	w.sumSuccess(s, &wire.Result{Reused: true})
}

// finishUpdate lets the steps start. The view must include all the jobs that were kept.
func (w *Workflow) finishUpdate(view records.View) error {
	if err := w.loadFollowing(view); err != nil {
		return err
	}
	w.update = nil
	w.change.Writes.Delete(records.Update(w.ID()))
	w.Begin()
	return nil
}
