package replication

import "time"

// Pursuit tracks how well a server keeps up with a log that keeps growing. Under load it always lacks an entry or two,
// so what matters is the age of the oldest entry that it lacks.
type Pursuit struct {
	// goal is where the log ended at goalAt.
	goal   uint64
	goalAt time.Time
	// currentAt is the latest time up to which the server is known to have every entry.
	currentAt time.Time
}

// Observe notes how far the server has got, and where the log ends now.
func (p *Pursuit) Observe(now time.Time, reached, end uint64) {
	switch {
	case reached >= end:
		p.currentAt = now
	case reached >= p.goal:
		p.currentAt = p.goalAt
	default:
		return
	}
	p.goal, p.goalAt = end, now
}

// CurrentAt returns the latest time up to which the server is known to have every entry, or zero if there is none.
func (p *Pursuit) CurrentAt() time.Time { return p.currentAt }
