package progress

import (
	"time"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// kin is what a workflow knows of its parent and its children. It is empty for one that has neither.
type kin struct {
	// child is nil unless a job submitted the workflow.
	child *wire.ChildRecord
	// parents holds the open jobs that may have children. Their ends go into [Change.EndedParents].
	parents map[family.Parent]bool
}

// AsParent names the attempt's job.
func (a *Attempt) AsParent() family.Parent {
	return family.Parent{Workflow: a.Workflow, Step: a.Step.Name, Index: a.Index}
}

func (w *Workflow) asParent(id records.JobID) family.Parent {
	return family.Parent{Workflow: w.ID(), Step: w.steps[id.Step].Name, Index: id.Index}
}

// Parent is the job that submitted the workflow, or the zero value.
func (w *Workflow) Parent() family.Parent { return family.ParentOf(w.status) }

// Identify gives the attempt of a function that a caller says it is, or nil if no such attempt is placed on its worker. One
// that was sent ahead counts, because it may have started.
func (w *Workflow) Identify(caller *wire.Caller) *Attempt {
	j := w.attempts.Get(caller.Attempt)
	if j == nil || j.attempt.Placement.Instance != caller.Instance || j.attempt.Step.Spec.Function == "" {
		return nil
	}
	return j.attempt
}

// WatchParent has the end of an open job reported.
func (w *Workflow) WatchParent(parent family.Parent) {
	if w.parents == nil {
		w.parents = map[family.Parent]bool{}
	}
	w.parents[parent] = true
}

// WatchParents does the same for jobs that may have ended, and gives those that have.
func (w *Workflow) WatchParents(parents ...family.Parent) (ended []family.Parent) {
	open := map[family.Parent]bool{}
	for _, j := range w.attempts.Values() {
		open[w.asParent(j.id)] = true
	}
	for i := range w.steps {
		for _, j := range w.steps[i].own {
			open[w.asParent(j.id)] = true
		}
	}
	for _, parent := range parents {
		if open[parent] {
			w.WatchParent(parent)
		} else {
			ended = append(ended, parent)
		}
	}
	return ended
}

// endParent is called for each job that ends for good. Cancelling a stopped workflow's children any sooner could let a
// parent see that before it is stopped itself, and make a failure or a partial result of it.
func (w *Workflow) endParent(id records.JobID) {
	if len(w.parents) == 0 {
		return
	}
	if parent := w.asParent(id); w.parents[parent] {
		delete(w.parents, parent)
		w.change.EndedParents = append(w.change.EndedParents, parent)
	}
}

// BeChildOf makes a new workflow the child of an attempt's job.
func (w *Workflow) BeChildOf(parent *Attempt) {
	w.status.Parent = parent.AsParent().Ref()
	w.change.Writes.AddLiveChild(w.status)
	w.saveChild(submittedBy(parent))
}

func submittedBy(parent *Attempt) *wire.ChildRecord {
	return &wire.ChildRecord{Attempt: parent.ID, Revival: parent.Revival}
}

func (w *Workflow) saveChild(record *wire.ChildRecord) {
	w.child = record
	w.change.Writes.Put(records.Child(w.ID()), record)
}

func (w *Workflow) loadChild(view records.View) (err error) {
	if w.status.Parent != nil {
		w.child, err = records.Get[wire.ChildRecord](view, records.Child(w.ID()))
	}
	return err
}

// Resubmit notes that an attempt of the parent has submitted this child again, and retries it if that is due. The workflow
// must be in a state that [Workflow.Retry] allows.
func (w *Workflow) Resubmit(now time.Time, parent *Attempt) (revived int64, err error) {
	last, this := w.child, submittedBy(parent)
	if this.Attempt > last.GetAttempt() {
		w.saveChild(this)
	}
	if !family.ShouldRetry(w.status, last, this) {
		return 0, nil
	}
	return w.Retry(now, &messages.Needs{})
}

// CancelForJob is [Workflow.Cancel] on behalf of one of a child's ancestors.
func (w *Workflow) CancelForJob(now time.Time, reason string) {
	if w.Cancel(now, reason) {
		w.noteCancelledByJob(true)
	}
}

func (w *Workflow) noteCancelledByJob(byJob bool) {
	if w.child.GetCancelledByJob() != byJob {
		w.saveChild(&wire.ChildRecord{Attempt: w.child.GetAttempt(), Revival: w.child.GetRevival(), CancelledByJob: byJob})
	}
}
