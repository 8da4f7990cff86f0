package placement

import (
	"cmp"
	"slices"
)

// ledger finds the booking of an attempt. It is a list by id, with one line for a whole run.
type ledger struct {
	lines []ledgerLine
	// unsorted is set only by adoption, since new attempts have the highest ids.
	unsorted bool
	// closed counts the lines whose attempts have all been released.
	closed int
	// recent is the booking found last, which the next attempt is likely to share.
	recent *booking
	// apart holds the bookings of attempts that have gone on after being parked. Their ids may lie within another line.
	apart map[uint64]*booking
}

// ledgerLine repeats the booking's first id, so that a search need not follow pointers.
type ledgerLine struct {
	first   uint64
	booking *booking
}

func (l *ledger) add(b *booking) {
	if n := len(l.lines); n > 0 && l.lines[n-1].first > b.first {
		l.unsorted = true
	}
	l.lines = append(l.lines, ledgerLine{b.first, b})
}

func (l *ledger) addApart(b *booking) {
	if l.apart == nil {
		l.apart = map[uint64]*booking{}
	}
	l.apart[b.first] = b
}

// find returns nil for an attempt that is unknown or has been released.
func (l *ledger) find(attempt uint64) *booking {
	if l.recent == nil || !l.recent.holds(attempt) {
		l.recent = l.lastUpTo(attempt)
	}
	if l.recent == nil || !l.recent.holds(attempt) {
		return l.apart[attempt]
	}
	return l.recent
}

func (l *ledger) lastUpTo(attempt uint64) *booking {
	if l.unsorted {
		slices.SortFunc(l.lines, func(a, b ledgerLine) int { return cmp.Compare(a.first, b.first) })
		l.unsorted = false
	}
	at, exact := slices.BinarySearchFunc(l.lines, attempt, func(line ledgerLine, id uint64) int { return cmp.Compare(line.first, id) })
	if !exact {
		at--
	}
	if at < 0 {
		return nil
	}
	return l.lines[at].booking
}

// noteClosed counts a booking that has no attempt left. Such lines are swept out together once they are the majority.
func (l *ledger) noteClosed(b *booking) {
	if l.apart[b.first] == b {
		delete(l.apart, b.first)
		return
	}
	l.closed++
	if l.closed > len(l.lines)/2 {
		l.lines = slices.DeleteFunc(l.lines, func(line ledgerLine) bool { return line.booking.live == 0 })
		l.closed = 0
	}
}
