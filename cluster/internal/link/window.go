package link

import "time"

const (
	// minWindow is how much may be in flight before anything is known about the link. At 100 kB/s it takes a sixth of a
	// second.
	minWindow = 16 << 10
	// maxWindow is more than HTTP/2 allows to be in flight.
	maxWindow = 8 << 20
	minPiece  = 4 << 10
	// maxPiece is below the size from which Connect compresses a write, so that the window counts what the wire carries.
	maxPiece = 240 << 10

	// queueTime is how long a write may wait behind earlier ones on a link with a short round trip.
	queueTime = 250 * time.Millisecond
	// maxHorizon caps the horizon, so that a round trip that was measured behind other traffic does not allow a long
	// queue.
	maxHorizon = 2 * time.Second
	// remeasureAfter is how long a measured round trip is trusted before it is measured again, in case it has grown.
	remeasureAfter = 30 * time.Second
)

// window decides how much may be on its way over one direction of a link: what arrived within the last horizon, and
// minWindow more. Whatever the link's rate, a write then arrives within about one horizon, however large the buffers
// of sockets and relays are. The horizon is longer than the round trip, so the window grows until the link is full.
//
// Positions count bytes from the start of the connection.
type window struct {
	sent, received uint64
	// flights holds the writes that are in flight, and receipts the receipts of the last horizon. Both have the oldest
	// first.
	flights  []flight
	receipts []receipt
	// recent is the sum of the receipts.
	recent int
	// roundTrip is zero until the first receipt. measuredAt is when the last flight that measures it left.
	roundTrip  time.Duration
	measuredAt time.Time
}

type flight struct {
	end  uint64
	left time.Time
	// measures says that the write had the link to itself and is answered at once, so that its time is the true round
	// trip.
	measures bool
}

type receipt struct {
	bytes int
	at    time.Time
}

func (w *window) inFlight() int { return int(w.sent - w.received) }

func (w *window) isClear() bool { return w.inFlight() < minPiece }

func (w *window) horizon() time.Duration { return min(w.roundTrip*3/2+queueTime, maxHorizon) }

func (w *window) forgetReceiptsBefore(t time.Time) {
	for len(w.receipts) > 0 && w.receipts[0].at.Before(t) {
		w.recent -= w.receipts[0].bytes
		w.receipts = w.receipts[1:]
	}
}

func (w *window) limit(now time.Time) int {
	w.forgetReceiptsBefore(now.Add(-w.horizon()))
	return min(minWindow+w.recent, maxWindow)
}

// fits reports whether a write of this size may go now, in one piece.
func (w *window) fits(now time.Time, size int) bool {
	return size <= min(w.limit(now)-w.inFlight(), maxPiece)
}

// nextPiece gives the size of the piece that may go now, or zero. Pieces are a small part of the window, so that
// receipts keep coming. A long transfer lets the link run empty now and then, as a round trip that has grown cannot
// otherwise be told from the queue that the transfer itself keeps.
func (w *window) nextPiece(now time.Time) int {
	limit := w.limit(now)
	room := limit - w.inFlight()
	switch {
	case w.isClear():
		// This piece measures the round trip, which a larger one would lengthen.
		return minPiece
	case room < minPiece || now.Sub(w.measuredAt) > remeasureAfter:
		return 0
	}
	return min(room, max(limit/8, minPiece), maxPiece)
}

// sendWhole counts a write that fits. It reports whether to ask for a receipt, which light traffic can do without.
func (w *window) sendWhole(now time.Time, size int) (ask bool) {
	w.sent += uint64(size)
	w.flights = append(w.flights, flight{end: w.sent, left: now})
	return w.inFlight() > w.limit(now)/4
}

// sendPiece counts a piece, which always asks for a receipt.
func (w *window) sendPiece(now time.Time, size int) {
	measures := w.isClear()
	if measures {
		w.measuredAt = now
		// Shrink the window by one round trip's worth. The link is empty, so everything that the window allows would be
		// sent at once and wait in the buffers, whereas normally part of it is already in transit.
		w.forgetReceiptsBefore(now.Add(w.roundTrip - w.horizon()))
	}
	w.sent += uint64(size)
	w.flights = append(w.flights, flight{end: w.sent, left: now, measures: measures})
}

// acknowledge records that everything up to position has arrived. The position must be above received and not above
// sent.
func (w *window) acknowledge(now time.Time, position uint64) {
	for len(w.flights) > 0 && w.flights[0].end <= position {
		took := max(now.Sub(w.flights[0].left), time.Nanosecond)
		if w.flights[0].measures || w.roundTrip == 0 || took < w.roundTrip {
			w.roundTrip = took
		}
		w.flights = w.flights[1:]
	}
	bytes := int(position - w.received)
	w.received = position
	w.recent += bytes
	w.receipts = append(w.receipts, receipt{bytes, now})
}
