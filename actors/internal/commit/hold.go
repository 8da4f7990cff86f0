// Package commit decides which changes share a commit, and when that commit may start. It has no clock or I/O: the
// Journal feeds it, and commits the groups that it gives.
package commit

// Hold says that a change should share its commit with changes that other actors are about to make because of it. A
// result, for example, should be committed together with the placement that it makes room for.
//
// An actor puts a Hold on its change, and sends the same Hold on with the message that leads to the other changes.
// Whoever receives a Hold must either pass it on or attach it to a change that releases it, even an empty one. Once a
// Hold has been sent, only the Journal may call its methods.
//
// A Hold saves a commit and promises nothing more. Writes that must be atomic belong in one change.
type Hold struct {
	// parts counts the releases that are still to come.
	parts int
	// joined holds the Holds that are released when this one is.
	joined []*Hold
}

// NewHold makes a Hold that is to be sent to so many actors, and lasts until each has released it.
func NewHold(parts int) *Hold { return &Hold{parts: parts} }

// Join is for an actor that has received several Holds and passes them all on to so many others. It gives one Hold
// whose end releases each of holds once, or nil if there are none. It keeps the slice.
func Join(holds []*Hold, parts int) *Hold {
	switch {
	case len(holds) == 0:
		return nil
	case len(holds) == 1 && parts == 1:
		return holds[0]
	}
	return &Hold{parts: parts, joined: holds}
}

// Release notes that one of the actors that were sent the Hold has made its change. It does nothing to a nil Hold.
func (h *Hold) Release() {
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

// Lasts reports whether a release is still to come. It is false for a nil Hold.
func (h *Hold) Lasts() bool { return h != nil && h.parts > 0 }
