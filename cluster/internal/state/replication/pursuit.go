package replication

import "time"

// Pursuit follows a server that chases a log which keeps growing. Under load it is always an entry or two short, so what
// counts is how old the oldest entry is that it lacks.
type Pursuit struct {
	// goal is where the log ended at goalAt.
	goal   uint64
	goalAt time.Time
	// currentAt is the latest moment of which the server is known to have everything.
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

// CurrentAt is the latest moment of which the server is known to have everything, or zero if there is none.
func (p *Pursuit) CurrentAt() time.Time { return p.currentAt }
