// Package blame decides what becomes of panics that repeat. A rebuild cures a panic that was chance.
// One that comes back has a cause, which must be taken away, or the leader would rebuild for ever.
//
// Where the cause is known, its third panic in a row convicts it. Where it is not, a search finds out
// by trial whether it is a workflow, and which. If it is none, the leader gives up.
package blame

import (
	"fmt"
	"maps"
	"time"
)

const (
	// A culprit is convicted, which means that the leader fails or refuses it, after maxPanics panics that each came
	// within memory of the one before.
	maxPanics = 3
	memory    = time.Minute
	// Sentence is how long a conviction lasts.
	Sentence = 10 * time.Minute
	// maxUnexplained is how many panics in a row may happen without a culprit being found before the leader gives up.
	// It is large enough for a binary search among millions of workflows.
	maxUnexplained = 60
)

// Culprit is one thing that can cause a panic, and has one field set. The zero value is an unknown cause.
type Culprit struct {
	Workflow int64
	Worker   string
	// Request identifies a request by its content, so that repeats of it are the same culprit.
	Request string
}

// streak counts panics that followed each other closely.
type streak struct {
	count  int
	last   time.Time
	reason string
}

func (s streak) extended(now time.Time, reason string) streak {
	if now.Sub(s.last) > memory {
		s.count = 0
	}
	return streak{s.count + 1, now, reason}
}

// Ledger records the panics of one term. The zero value is empty and ready to use.
type Ledger struct {
	known       map[Culprit]streak
	unexplained streak
	// search is nil unless one is under way.
	search *search
	// last is when the latest panic happened.
	last   time.Time
	gaveUp error
}

// Charge notes a panic.
func (l *Ledger) Charge(now time.Time, culprit Culprit, reason string) {
	l.last = now
	maps.DeleteFunc(l.known, func(_ Culprit, s streak) bool { return now.Sub(s.last) >= Sentence })
	// A panic that comes after its culprit was convicted counts as unexplained, because the conviction evidently did
	// not remove the cause.
	if culprit != (Culprit{}) && l.Verdict(now, culprit) == "" {
		l.strike(now, culprit, reason)
		return
	}
	l.unexplained = l.unexplained.extended(now, reason)
	if l.search == nil {
		if l.unexplained.count >= maxPanics {
			l.search = &search{}
		}
	} else if suspect := l.search.notePanic(); suspect != 0 && l.strike(now, Culprit{Workflow: suspect}, reason) {
		l.search = nil
		l.unexplained = streak{}
	}
	if l.unexplained.count >= maxUnexplained || l.search != nil && l.search.hopeless() {
		l.gaveUp = fmt.Errorf("the leader has given up, as its actors panicked %d times for no cause that it could find, last with: %s; "+
			"this is a bug in Muster, and restarting the server may help", l.unexplained.count, reason)
	}
}

func (l *Ledger) strike(now time.Time, culprit Culprit, reason string) (convicted bool) {
	if l.known == nil {
		l.known = map[Culprit]streak{}
	}
	l.known[culprit] = l.known[culprit].extended(now, reason)
	return l.known[culprit].count >= maxPanics
}

// Calm reports whether there has been no panic for so long that nobody is convicted or about to be.
func (l *Ledger) Calm(now time.Time) bool { return l.last.IsZero() || now.Sub(l.last) >= Sentence }

// Verdict returns the reason why a culprit is convicted, or "" if it is not.
func (l *Ledger) Verdict(now time.Time, culprit Culprit) string {
	s := l.known[culprit]
	if s.count < maxPanics || now.Sub(s.last) >= Sentence {
		return ""
	}
	return fmt.Sprintf("panicked %d times, last with: %s", s.count, s.reason)
}

// Pardon forgets a culprit's panics.
func (l *Ledger) Pardon(culprit Culprit) { delete(l.known, culprit) }

// GaveUp returns an error once another rebuild would be of no use, and nil until then.
func (l *Ledger) GaveUp() error { return l.gaveUp }

// Begin notes that the actors have been built for these workflows. It gives the trial that they are to
// run, or nil if there is no search.
func (l *Ledger) Begin(now time.Time, live []int64) *Trial {
	if l.search == nil {
		return nil
	}
	return l.search.begin(now, live)
}

// Passed reports whether a trial has now run its time without a panic. The actors must then be built again.
func (l *Ledger) Passed(now time.Time) bool {
	if l.search == nil || now.Sub(l.search.began) < trialTime {
		return false
	}
	if !l.search.notePass() {
		l.search = nil
	}
	return true
}
