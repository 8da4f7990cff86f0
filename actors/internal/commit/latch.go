// Package commit decides which changes share a commit, and when that commit may start. It has no clock or I/O: the
// Journal feeds it, and commits the groups that it gives.
//
// A latch says what shares a commit. An actor whose change leads to others puts a [Latch] on it, and sends the latch on to the
// Prorater. That passes it on with the grants, and the changes that place them release it. A commit waits only for the latches
// that were there when it could first have started, so a stream of them cannot starve it. It waits for 20 ms at most, so a slow
// or faulty actor cannot either. A latch is therefore only a saving: what must be atomic is one change.
package commit

// Latch says that a change should share its commit with changes that other actors are about to make because of it. A
// result, for example, should be committed together with the placement that it makes room for.
//
// An actor puts a Latch on its change, and sends the same Latch on with the message that leads to the other changes.
// Whoever receives a Latch must either pass it on or attach it to a change that releases it, even an empty one. Once a
// Latch has been sent, only the Journal may call its methods.
//
// A Latch saves a commit and promises nothing more. Writes that must be atomic belong in one change.
type Latch struct {
	// parts counts the releases that are still to come.
	parts int
	// joined holds the Latches that are released when this one is.
	joined []*Latch
}

// NewLatch makes a Latch that is to be sent to so many actors, and lasts until each has released it.
func NewLatch(parts int) *Latch { return &Latch{parts: parts} }

// Join is for an actor that has received several Latches and passes them all on to so many others. It gives one Latch
// whose end releases each of latches once, or nil if there are none. It keeps the slice.
func Join(latches []*Latch, parts int) *Latch {
	switch {
	case len(latches) == 0:
		return nil
	case len(latches) == 1 && parts == 1:
		return latches[0]
	}
	return &Latch{parts: parts, joined: latches}
}

// Release notes that one of the actors that were sent the Latch has made its change. It does nothing to a nil Latch.
func (h *Latch) Release() {
	if h == nil {
		return
	}
	h.parts--
	if h.parts == 0 {
		for _, joined := range h.joined {
			joined.Release()
		}
	}
}

// Lasts reports whether a release is still to come. It is false for a nil Latch.
func (h *Latch) Lasts() bool { return h != nil && h.parts > 0 }
