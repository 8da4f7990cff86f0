package link

import (
	"maps"
	"math"
)

// repeats remembers the mail that a slow link is carrying. A mapper answers each reminder with its whole output, so
// without this a round would be sent again for as long as it took to send.
type repeats struct {
	// until has the position at which each has arrived.
	until map[letter]uint64
}

// letter is equal for two pieces of mail that say the same.
type letter struct {
	subject
	round uint64
}

// leaving is the position of mail whose last piece has yet to leave.
const leaving = math.MaxUint64

// note remembers that a letter has arrived once the position is received.
func (r *repeats) note(l letter, position uint64) {
	if r.until == nil {
		r.until = map[letter]uint64{}
	}
	r.until[l] = position
}

func (r *repeats) forgetArrived(received uint64) {
	maps.DeleteFunc(r.until, func(_ letter, position uint64) bool { return position <= received })
}

func (r *repeats) isOnItsWay(l letter, received uint64) bool { return r.until[l] > received }
