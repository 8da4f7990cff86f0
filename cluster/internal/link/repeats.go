package link

import (
	"maps"
	"math"
	"time"
)

// Mail may still have to cross its recipient's link. It is allowed onwardShare times as long for that as it took on
// this link.
const onwardShare = 2

// repeats remembers the mail that a slow link has recently carried, so that copies of it can be dropped. A mapper
// answers each reminder with its whole output, so without this a map-reduce round's mail would be queued again and
// again while it was being sent. If mail was really lost, its repeat is held back for a time that depends on how slow
// the link is, which on a fast link is negligible.
type repeats struct {
	letters map[letter]passage
}

// letter is equal for two pieces of mail that say the same.
type letter struct {
	subject
	round uint64
}

// passage tracks one piece of mail on its way. It is over once the peer has received everything up to position, and the
// time until has passed.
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
