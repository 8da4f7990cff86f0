package progress

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// unsaved is what has changed in memory and has yet to be turned into writes.
type unsaved struct {
	dirty      bool
	dirtySteps []*step
	dirtyJobs  []*job
	dirtyRuns  []*run
	successes  []records.Success
	finishing  records.Finishing
	// toldWeight is the weight that the last change had.
	toldWeight float64
}

func (u *unsaved) touch(s *step) {
	u.dirty = true
	if !s.dirty {
		s.dirty = true
		u.dirtySteps = append(u.dirtySteps, s)
	}
}

func (u *unsaved) touchJob(j *job) {
	u.dirty = true
	if !j.dirty {
		j.dirty = true
		u.dirtyJobs = append(u.dirtyJobs, j)
	}
}

func (u *unsaved) touchRun(r *run) {
	u.dirty = true
	if !r.dirty {
		r.dirty = true
		u.dirtyRuns = append(u.dirtyRuns, r)
	}
}

// emptied keeps a list's memory for the next change, and lets go of what it points to.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

// Flush gives what has changed, as writes and as what is to follow from them.
func (w *Workflow) Flush(now time.Time) Change {
	w.advancePostponed()
	if w.unfinished == 0 && w.status.EndedAt == nil {
		w.conclude(now)
	}
	if w.dirty {
		w.status.Version++
		if w.Eventful {
			w.addEvents()
		}
		w.save()
		w.change.Status = w.Status()
	}
	w.flushSteering()
	w.dropStaleOffers()
	change := w.change
	change.Queue.Workflow = w.ID()
	change.Queue.Share = w.Share()
	change.Queue.Reweighed = w.toldWeight != w.status.Weight
	w.toldWeight = w.status.Weight
	w.change = Change{}
	return change
}

// Share is what the workflow's part of the pool depends on.
func (w *Workflow) Share() placement.Share {
	return placement.Share{Weight: w.status.Weight, User: plan.UserOf(w.submitter())}
}

func (w *Workflow) submitter() string { return cmp.Or(w.status.Submitter, w.status.ScheduledBy) }

// save writes the open jobs and then the finished ones, because the store is faster when neighbouring keys are written
// together.
func (w *Workflow) save() {
	id, writes := w.ID(), &w.change.Writes
	*writes = slices.Grow(*writes, len(w.dirtyRuns)+len(w.dirtySteps)+3)
	for _, r := range w.dirtyRuns {
		if r.open > 0 {
			writes.PutOpenRun(id, r.OpenRun)
		} else {
			writes.DeleteOpenRun(id, r.OpenRun)
		}
		r.dirty = false
	}
	for _, j := range w.dirtyJobs {
		w.saveOpen(j)
	}
	for _, j := range w.dirtyJobs {
		w.saveDone(j)
		j.dirty = false
	}
	writes.PutSuccesses(id, w.successes, &w.finishing)
	for _, s := range w.dirtySteps {
		s.record.AwaitingItems = s.awaitingItems()
		if !w.mayLeaveOut(s) {
			writes.PutStep(id, s.Number, s.record, &s.placed)
			w.stepStored = true
		}
		if s.record.LastPlaced > 0 {
			w.useRuns()
		}
		s.dirty = false
	}
	if w.stepStored {
		writes.PutFinished(id, w.status.Version, &w.finishing)
	}
	w.finishing.Clear()
	writes.Put(records.Status(id), w.status)
	w.dirty = false
	w.dirtySteps, w.dirtyJobs = emptied(w.dirtySteps), emptied(w.dirtyJobs)
	w.dirtyRuns, w.successes = emptied(w.dirtyRuns), emptied(w.successes)
}

func (w *Workflow) saveOpen(j *job) {
	if j.record == nil {
		return
	}
	id, writes := w.ID(), &w.change.Writes
	writes.MoveAttemptsOut(id, j.id, j.record)
	if j.record.State.Final() {
		writes.Delete(records.OpenJob(id, j.id))
	} else {
		writes.Put(records.OpenJob(id, j.id), j.record)
	}
}

func (w *Workflow) saveDone(j *job) {
	if j.record == nil {
		return
	}
	id, writes := w.ID(), &w.change.Writes
	if j.record.State.Final() {
		writes.Put(records.DoneJob(id, j.id), j.record)
		w.finishing.Add(j.id.Step, indexset.One(j.id.Index))
	} else if j.wasDone {
		writes.Delete(records.DoneJob(id, j.id))
	}
	j.wasDone = false
	if j.mayHaveCheckpoint && j.record.State == succeeded {
		writes.Delete(records.Checkpoint(id, j.id))
	}
}

// addEvents tells of each job whose attempt has started or ended.
func (w *Workflow) addEvents() {
	add := func(id records.JobID, state messages.State, attempt *messages.Attempt) {
		w.change.Events = append(w.change.Events, &messages.JobEvent{
			Workflow: w.ID(), Step: w.steps[id.Step].Name, Index: id.Index, State: state, Attempt: attempt,
		})
	}
	for i := range w.successes {
		if success := &w.successes[i]; !success.IsKept() {
			add(success.Job, succeeded, success.Describe())
		}
	}
	for _, j := range w.dirtyJobs {
		switch {
		case j.ahead, j.onlyChecked:
		case j.run != nil:
			add(j.id, running, j.run.RecordOf(j.id.Index).Attempts[0])
		case len(j.record.GetAttempts()) > 0:
			add(j.id, j.record.State, proto.CloneOf(j.last()))
		}
	}
}
