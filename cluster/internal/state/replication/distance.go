package replication

import (
	"slices"
	"time"
)

const (
	// roundsOfPatience covers a dial, a TLS handshake and a request, with one round to spare.
	roundsOfPatience = 4
	// A slow spell is remembered for one to two windows, as a link that is slow only under load will be loaded again.
	distanceWindow = 30 * time.Second
)

// distance estimates how long a round of messages with another server takes.
type distance struct {
	// latest holds the last rounds. Their median leaves out a lone pause, such as a freeze or a cut, which is no reason
	// to be slower in replacing a leader afterwards.
	latest   [3]time.Duration
	latestAt time.Time
	// worst is the largest median in the window that began at windowStart, and worstBefore in the one before it.
	worst, worstBefore time.Duration
	windowStart        time.Time
}

// note ignores a round that overlaps the last one, since one pause holds up all that are under way.
func (d *distance) note(start, end time.Time) {
	if start.Before(d.latestAt) {
		return
	}
	d.latest = [3]time.Duration{d.latest[1], d.latest[2], end.Sub(start)}
	d.latestAt = end
	sorted := d.latest
	slices.Sort(sorted[:])
	d.age(end)
	d.worst = max(d.worst, sorted[1])
}

func (d *distance) age(now time.Time) {
	switch age := now.Sub(d.windowStart); {
	case age >= 2*distanceWindow:
		d.worst, d.worstBefore, d.windowStart = 0, 0, now
	case age >= distanceWindow:
		d.worst, d.worstBefore, d.windowStart = 0, d.worst, now
	}
}

// patience is how long a silence means nothing. It is a multiple of least, so that it seldom changes.
func (d *distance) patience(now time.Time, least time.Duration) time.Duration {
	d.age(now)
	needed := min(roundsOfPatience*max(d.worst, d.worstBefore), exchangeTimeout)
	return max(least, (needed + least - 1).Truncate(least))
}
