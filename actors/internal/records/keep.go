package records

import (
	"encoding/binary"
	"time"

	"github.com/muster/muster/messages"
)

// AllExpiring is the prefix of the workflows that have ended and have their own time to be kept. It lies after every key that
// [Ended] makes, whose times start with a zero byte.
func AllExpiring() Key { return key('e').text("k") }

// Expiring is the key of such a workflow, which is to be forgotten at this time.
func Expiring(at time.Time, id int64) Key { return AllExpiring().id(max(0, at.UnixMilli())).id(id) }

// KeptFor reads from an entry under [AllExpiring] when its workflow ended, and how long it is kept.
func KeptFor(key, value []byte) (endedAt time.Time, keep time.Duration) {
	if len(value) == 8 {
		keep = time.Duration(binary.BigEndian.Uint64(value))
	}
	expiry := time.UnixMilli(int64(binary.BigEndian.Uint64(key[len(AllExpiring()):])))
	return expiry.Add(-keep), keep
}

// EndedKey is the key by which Retention finds a workflow that has ended. One that is kept for good is not stored under it.
func EndedKey(status *messages.WorkflowStatus) Key {
	if status.Keep == nil {
		return Ended(status.EndedAt.AsTime(), status.Id)
	}
	return Expiring(status.EndedAt.AsTime().Add(status.Keep.AsDuration()), status.Id)
}

func (w *Writes) listAsEnded(status *messages.WorkflowStatus) {
	switch keep := status.Keep.AsDuration(); {
	case status.Keep == nil:
		w.Set(EndedKey(status), nil)
	case keep > 0:
		w.Set(EndedKey(status), binary.BigEndian.AppendUint64(nil, uint64(keep)))
	}
}
