package actors

import (
	"time"

	"github.com/muster/muster/actors/internal/records"
)

// longestOwnKeep is the longest time for which a workflow can ask to be kept, short of for good.
const longestOwnKeep = 10 * 365 * 24 * time.Hour

// expireByOwnKeep forgets the workflows whose own time to be kept is over. They are listed by when that is, so it looks at no
// others, unless the wall clock has jumped forwards.
func (r *retention) expireByOwnKeep(view View, writes *records.Writes) (expired int64) {
	view.Scan(records.AllExpiring(), records.Expiring(r.wall.ago(0), 0), func(key, value []byte) bool {
		if r.hasOutlived(records.KeptFor(key, value)) && r.expire(view, key, writes) {
			expired++
		}
		return hasRoom(expired, *writes)
	})
	return expired
}

func (r *retention) hasOutlived(endedAt time.Time, keep time.Duration) bool {
	return endedAt.Before(r.wall.ago(keep))
}
