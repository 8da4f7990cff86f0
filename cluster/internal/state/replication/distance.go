package replication

import (
	"slices"
	"time"
)

const (
	// roundTripsOfPatience is how many round trips a server is given: one each for a dial, a TLS handshake and a request,
	// and one to spare.
	roundTripsOfPatience = 4
	// A slow spell is remembered for one to two windows, as a link that is slow only under load will be loaded again.
	distanceWindow = 30 * time.Second
)

// distance estimates how long a round trip to another server takes.
type distance struct {
	// latest holds the last three round trips. Their median ignores a single pause, such as a freeze or a cut, which is
	// no reason to be slower in replacing a leader afterwards.
	latest   [3]time.Duration
	latestAt time.Time
	// worst is the largest median in the window that began at windowStart, and worstBefore in the one before it.
	worst, worstBefore time.Duration
	windowStart        time.Time
}

// note records a round trip. It ignores one that overlaps the previous one, since a single pause delays all that are in
// flight.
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

// patience returns how long a silence may last before it is significant. It is rounded up to a multiple of least, so
// that it seldom changes.
func (d *distance) patience(now time.Time, least time.Duration) time.Duration {
	d.age(now)
	needed := min(roundTripsOfPatience*max(d.worst, d.worstBefore), exchangeTimeout)
	return max(least, (needed + least - 1).Truncate(least))
}

// leaderDistance is the distance to the leader. It is measured by the time between its heartbeats, because it sends each
// after the last was answered.
type leaderDistance struct {
	distance
	term    uint64
	heardAt time.Time
}

// hear records a heartbeat. The wait for the first of a term is an election, which says nothing of the network.
func (d *leaderDistance) hear(term uint64, now time.Time) {
	if term == d.term {
		d.note(d.heardAt, now)
	}
	d.term = term
	d.heardAt = now
}
