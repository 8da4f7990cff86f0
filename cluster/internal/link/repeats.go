package link

import (
	"maps"
	"math"
	"time"
)

// onwardShare is how many times as long as a letter took on this link it is given to get over its reader's link too.
const onwardShare = 2

// repeats remembers the mail that a slow link has carried lately. A mapper answers each reminder with its whole output,
// so without this a round would be sent again for as long as it took to send. Mail that was really lost is held back
// for a time that follows from how slow the link is, which on a fast one is next to nothing.
type repeats struct {
	letters map[letter]passage
}

// letter is equal for two pieces of mail that say the same.
type letter struct {
	subject
	round uint64
}

// passage is over once the link's position has been received, and the time has come.
type passage struct {
	position uint64
	until    time.Time
}

// leaving is the passage of mail whose last piece has yet to leave.
var leaving = passage{position: math.MaxUint64}

// left gives the passage of mail whose last piece has just left, and ends at this position.
func left(position uint64, started, now time.Time) passage {
	return passage{position, now.Add(onwardShare * now.Sub(started))}
}

func (p passage) isOver(received uint64, now time.Time) bool {
	return received >= p.position && !now.Before(p.until)
}

func (r *repeats) note(l letter, p passage) {
	if r.letters == nil {
		r.letters = map[letter]passage{}
	}
	r.letters[l] = p
}

func (r *repeats) forgetPast(received uint64, now time.Time) {
	maps.DeleteFunc(r.letters, func(_ letter, p passage) bool { return p.isOver(received, now) })
}
