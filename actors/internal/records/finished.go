package records

import (
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Finishing collects the jobs that one change of a workflow finishes. The zero value is ready to use.
type Finishing struct {
	steps, counts []int32
	indexes       []int64
}

// Add lists jobs of a step. Only a span of several jobs needs the feature "runs".
func (f *Finishing) Add(step int, jobs indexset.Span) {
	if jobs.Len() > 1 {
		for len(f.counts) < len(f.steps) {
			f.counts = append(f.counts, 1)
		}
		f.counts = append(f.counts, int32(jobs.Len()))
	}
	f.steps = append(f.steps, int32(step))
	f.indexes = append(f.indexes, jobs.First)
}

// PutFinished writes the jobs that a version of a workflow finished, if there are any.
func (w *Writes) PutFinished(workflow, version int64, f *Finishing) {
	if len(f.steps) > 0 {
		w.Put(Finished(workflow, version), &wire.FinishedRecord{Steps: f.steps, Indexes: f.indexes, Counts: f.counts})
	}
}

// Clear empties the list, and keeps its memory.
func (f *Finishing) Clear() { *f = Finishing{f.steps[:0], f.counts[:0], f.indexes[:0]} }

// Finish is jobs of one step that finished together.
type Finish struct {
	Step int
	Jobs indexset.Span
}

// EachFinished visits the versions of a workflow, from the given one on, that finished jobs, while visit returns true.
func EachFinished(view View, status *messages.WorkflowStatus, from int64, visit func(version int64, finishes []Finish) bool) error {
	if from <= status.Version && impliesFinish(view, status) {
		visit(status.Version, []Finish{{Jobs: indexset.One(1)}})
		return nil
	}
	var damage error
	err := Scan(view, Finished(status.Id, from), Finishes(status.Id+1), func(key []byte, record *wire.FinishedRecord) bool {
		if len(record.Indexes) != len(record.Steps) {
			damage = Damaged(key, "its parts do not fit together")
			return false
		}
		finishes := make([]Finish, len(record.Steps))
		for i, step := range record.Steps {
			finishes[i] = Finish{int(step), indexset.One(record.Indexes[i])}
			if i < len(record.Counts) {
				finishes[i].Jobs.Last += int64(record.Counts[i]) - 1
			}
		}
		return visit(LastID(key), finishes)
	})
	if err != nil {
		return err
	}
	return damage
}
