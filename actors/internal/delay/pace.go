package delay

import "time"

const (
	// Portion is the most workflows that are woken in one commit.
	Portion = 256
	// Window is how many woken workflows may be live before the portions slow down.
	Window = 8 * Portion
	// Interval is the time between portions beyond the Window. Stopping altogether would let workflows that cannot run, or
	// that run for days, hold up all that are due after them.
	Interval = 250 * time.Millisecond
)

// Pace decides when the next portion of due workflows is woken. The zero value is ready to use.
type Pace struct {
	// live holds the workflows that were woken because they were due, and have not ended.
	live        map[int64]struct{}
	lastPortion time.Time
}

// Wait gives how long the next portion must wait, unless enough workflows end sooner.
func (p *Pace) Wait(now time.Time) time.Duration {
	if len(p.live)+Portion <= Window {
		return 0
	}
	return max(0, Interval-now.Sub(p.lastPortion))
}

// Woke notes a workflow of the portion that is woken now.
func (p *Pace) Woke(id int64, now time.Time) {
	if p.live == nil {
		p.live = map[int64]struct{}{}
	}
	p.live[id] = struct{}{}
	p.lastPortion = now
}

// Ended notes the end of any workflow, and reports whether that has just made room for a portion.
func (p *Pace) Ended(id int64) (madeRoom bool) {
	if _, woken := p.live[id]; !woken {
		return false
	}
	delete(p.live, id)
	madeRoom = len(p.live)+Portion == Window
	if len(p.live) == 0 {
		// A map never shrinks, and this one may have held a million.
		p.live = nil
	}
	return madeRoom
}
