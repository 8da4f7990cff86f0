package records

import (
	"bytes"
	"slices"

	"github.com/muster/muster/messages"
)

// fewKeys is how many keys a range may have and still be deleted by the commit that forgets its workflow. A longer
// range is left to the Sweeper.
const fewKeys = 8

// End notes that a workflow has ended, at the time in its status.
func (w *Writes) End(status *messages.WorkflowStatus) {
	w.Delete(Live(status.Id))
	w.removeLiveChild(status)
	w.listAsEnded(status)
}

// Reopen undoes [Writes.End]. The status must still have its EndedAt, which is part of the key to delete.
func (w *Writes) Reopen(status *messages.WorkflowStatus) {
	w.Set(Live(status.Id), nil)
	w.AddLiveChild(status)
	w.Delete(EndedKey(status))
}

// Forget makes a workflow that has ended vanish, and leaves the bulk of its records to a [Sweeper].
func (w *Writes) Forget(view View, status *messages.WorkflowStatus) {
	id := status.Id
	for _, key := range []Key{Status(id), Spec(id), EndedKey(status), Named(status.Name, id), By(status.Submitter, id)} {
		w.Delete(key)
	}
	if status.Parent != nil {
		w.Delete(Child(id))
	}
	if keyed, _ := Keyed(view, status.Key); keyed == id {
		w.Delete(Idempotent(status.Key))
	}
	for _, prefix := range []Key{Update(id), Steps(id), OpenJobs(id), DoneJobs(id), Checkpoints(id), Finishes(id), fromTables(id), Staged(id), Submitted(id)} {
		w.discard(view, prefix)
	}
	for _, upload := range UploadsOf(view, id) {
		w.DiscardUpload(id, upload)
	}
}

func (w *Writes) discard(view View, prefix Key) {
	before := len(*w)
	view.Scan(prefix, prefix.End(), func(key, _ []byte) bool {
		w.Delete(slices.Clone(key))
		return len(*w)-before <= fewKeys
	})
	if len(*w)-before > fewKeys {
		w.Set(Doomed(prefix), nil)
	}
}

// UploadsOf lists the uploads that a workflow has claimed or, for [Nobody], those that none has.
func UploadsOf(view View, owner int64) (uploads []string) {
	prefix := allOwned(owner)
	view.Scan(prefix, prefix.End(), func(key, _ []byte) bool {
		uploads = append(uploads, string(key[len(prefix):]))
		return true
	})
	return uploads
}

// DiscardUpload deletes an upload. It leaves all the rows to a [Sweeper], because a piece that is not yet committed may
// still add to them.
func (w *Writes) DiscardUpload(owner int64, upload string) {
	w.Delete(Upload(upload))
	w.Delete(Owned(owner, upload))
	w.Set(Doomed(Table(upload)), nil)
}

// Sweeper deletes the key ranges that are marked with [Doomed], a little at a time. The zero value is ready to use.
type Sweeper struct {
	// resume is where the last step stopped. Scanning a range from its start again would walk over
	// all that has been deleted since the store last flushed.
	resume Key
}

// Step returns writes that delete about limit keys. The view must include the commit of the previous step's writes.
func (s *Sweeper) Step(view View, limit int) (writes Writes) {
	resume := s.resume
	s.resume = nil
	sweep := func(mark, _ []byte) bool {
		prefix := Key(mark[1:])
		from := prefix
		if bytes.HasPrefix(resume, prefix) {
			from = resume
		}
		view.Scan(from, prefix.End(), func(key, _ []byte) bool {
			if len(writes) >= limit {
				s.resume = slices.Clone(key)
				return false
			}
			writes.Delete(slices.Clone(key))
			return true
		})
		if s.resume == nil {
			writes.Delete(slices.Clone(mark))
		}
		return len(writes) < limit
	}
	// Tables are deleted first, because submitting the same work again uploads under the same id, and has to wait until
	// the old table is gone.
	all, tables := Doomed(nil), Doomed(key('r'))
	for _, span := range [][2]Key{{tables, tables.End()}, {all, tables}, {tables.End(), all.End()}} {
		if len(writes) < limit {
			view.Scan(span[0], span[1], sweep)
		}
	}
	return writes
}
