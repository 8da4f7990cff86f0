package limits

import (
	"slices"
	"time"
)

// exactStarts is the largest count of a rate whose starts are remembered one by one. A larger rate divides its span into
// this many parts, and dates all starts of one part by the latest. So a place comes free a little late, and never early.
const exactStarts = 256

// window is the log of the starts that count towards a rate, the oldest first.
type window struct {
	entries []starts
	total   int
}

type starts struct {
	at    time.Time
	count int
}

// grain is how close together starts must be in order to share an entry.
func (r Rule) grain() time.Duration {
	if r.Count <= exactStarts {
		return time.Nanosecond
	}
	return max(time.Nanosecond, r.Per/exactStarts)
}

// add logs a start. Starts may be reported out of order.
func (w *window) add(at time.Time, grain time.Duration) {
	w.total++
	next := len(w.entries)
	for next > 0 && w.entries[next-1].at.After(at) {
		next--
	}
	isNear := func(i int) bool { return w.entries[i].at.UnixNano()/int64(grain) == at.UnixNano()/int64(grain) }
	switch {
	case next > 0 && isNear(next-1):
		w.entries[next-1] = starts{at, w.entries[next-1].count + 1}
	case next < len(w.entries) && isNear(next):
		w.entries[next].count++
	default:
		w.entries = slices.Insert(w.entries, next, starts{at, 1})
	}
}

// expire drops the starts up to and including this time.
func (w *window) expire(until time.Time) {
	for len(w.entries) > 0 && !w.entries[0].at.After(until) {
		w.total -= w.entries[0].count
		w.entries = w.entries[1:]
	}
}

// nth gives the time of the n-th oldest start, from 1. It reports false if there are fewer.
func (w *window) nth(n int) (time.Time, bool) {
	for _, entry := range w.entries {
		n -= entry.count
		if n <= 0 {
			return entry.at, true
		}
	}
	return time.Time{}, false
}
