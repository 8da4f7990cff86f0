// Package inflight bounds the memory that all the messages on their way through a server take together.
//
// A [Budget] hands out [Room] by the byte. It has a lane for each class of size, so that a message never waits behind
// much larger ones, and it does not count the smallest at all. Whoever holds room in one budget may wait for room only
// in a budget that comes later on the message's way, which rules out deadlock.
package inflight

const (
	// Small is the most bytes that need no room. A call's headers may take as much, so counting these would bound
	// nothing, and heartbeats and ordinary calls pass whatever else is going on.
	Small = 32 << 10
	// Modest and Medium are the most bytes that take room in the lanes of those names. A batch of small submits is modest.
	Modest = 1 << 20
	Medium = 4 << 20
)

// Limits are the most bytes that a budget's medium messages take together, and the most that its large ones do. Its
// modest ones take half as much as its medium ones.
type Limits struct {
	Medium, Large int
}

type lane int

const (
	uncounted lane = iota
	modestLane
	mediumLane
	largeLane
	laneCount
)

func (l Limits) of(lane lane) int {
	return [laneCount]int{modestLane: l.Medium / 2, mediumLane: l.Medium, largeLane: l.Large}[lane]
}

// charge decides in which lane a message takes room, and how much. One that is larger than its lane takes all of it,
// and so goes alone rather than never.
func (l Limits) charge(size int) (lane, int) {
	lane := laneOf(size)
	return lane, min(size, l.of(lane))
}

func laneOf(size int) lane {
	switch {
	case size <= Small:
		return uncounted
	case size <= Modest:
		return modestLane
	case size <= Medium:
		return mediumLane
	}
	return largeLane
}

// growth is the factor by which a [Buffer] grows whose message is of unknown size.
const growth = 4

// nextCapacity decides the capacity of a buffer that must now hold needed bytes, and will never hold over most. A caller that
// has sent little holds no room, whatever it has announced. After that a message of known size takes all its room at once, so
// it stays in its own lane, and is refused early if at all.
func nextCapacity(needed, most int, exact bool) int {
	capacity := Small
	for capacity < needed {
		capacity *= growth
	}
	if exact && capacity > Small {
		return most
	}
	return min(capacity, most)
}
