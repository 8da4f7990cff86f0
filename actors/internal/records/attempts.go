package records

import (
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A job's record is written twice for each attempt, so if it held all its attempts, the bytes written
// would grow with the square of their number. Older attempts therefore move to keys of their own. Each
// leaves an empty attempt of two bytes behind, so that a leader of the first release still counts and
// numbers a job's attempts correctly.
const (
	// fewAttempts is how many attempts a job can have before any of them is moved out.
	fewAttempts = 4
	// recentAttempts is how many attempts stay in the record. Two are needed because the last may be
	// removed as never started, and the one before it then says which worker to avoid.
	recentAttempts = 2
)

func movedOut(attempt *messages.Attempt) bool { return attempt.Id == 0 }

// MoveAttemptsOut writes a job's older attempts to their own keys, and empties them in the record.
// The caller adds the record to the same writes.
func (w *Writes) MoveAttemptsOut(workflow int64, job JobID, record *wire.JobRecord) {
	if len(record.Attempts) <= fewAttempts {
		return
	}
	for i, attempt := range record.Attempts[:len(record.Attempts)-recentAttempts] {
		if !movedOut(attempt) {
			w.Put(pastAttempt(workflow, job, i+1), attempt)
			record.Attempts[i] = &messages.Attempt{}
		}
	}
}

// fillAttempts reads back the attempts that have moved out of a record, and gives their size.
func fillAttempts(view View, workflow int64, job JobID, record *wire.JobRecord) (size int, err error) {
	for i, attempt := range record.Attempts {
		if !movedOut(attempt) {
			continue
		}
		key := pastAttempt(workflow, job, i+1)
		value := view.Get(key)
		if value == nil {
			return 0, Damaged(key, "it is missing")
		}
		record.Attempts[i], err = Decode[messages.Attempt](key, value)
		if err != nil {
			return 0, err
		}
		size += len(value)
	}
	return size, nil
}
