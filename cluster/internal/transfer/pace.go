package transfer

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// queueTime is how long other traffic may have to wait behind the transfers.
	queueTime = 250 * time.Millisecond
	// longestTrip is the most of a call's time that is put down to distance, and not to a queue.
	longestTrip = 750 * time.Millisecond
	// shortestWait keeps calls on a near network from waiting for a timer, which would take longer than their trip.
	shortestWait = 5 * time.Millisecond
	minWindow    = 32 << 10
	// maxWindow is a little short of a power of two, so that a call's message does not double the buffer that it is read into.
	maxWindow = 4<<20 - 16<<10
	// callsAtOnce is how many calls share the window, and the most that one transfer has on their way.
	callsAtOnce = 4
	// fileCost is about the bytes that a file takes in a call, beside its content.
	fileCost = 64
)

// Pace bounds the bytes that transfers have on their way, so that other traffic never waits long behind them. The bound
// is what was carried, at the latest rate, in one and a half round trips and a quarter of a second. Its zero value is
// ready, and it is safe for concurrent use.
type Pace struct {
	mu sync.Mutex
	// window is the bound. It is zero until a call has been measured.
	window, inFlight int64
	// delivered adds up the calls that have ended.
	delivered int64
	// trip is the time that a call takes with nothing ahead of it.
	trip    time.Duration
	waiting []*turn
	// nextStart is when the next call may begin.
	nextStart time.Time
}

// turn is one call's share of the window.
type turn struct {
	bytes   int64
	granted chan struct{}
}

// callSize is the most bytes that the next call should carry.
func (p *Pace) callSize() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A call may go over its size by the cost of one file, and must still fit beside the others.
	return max(p.window, minWindow)/callsAtOnce - fileCost
}

// enter waits until there is room for a call. Those that wait get their turns in order.
func (p *Pace) enter(ctx context.Context, bytes int64) error {
	t := &turn{bytes, make(chan struct{})}
	p.mu.Lock()
	p.waiting = append(p.waiting, t)
	p.grant()
	p.mu.Unlock()
	select {
	case <-t.granted:
		return p.keepDistance(ctx, bytes)
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiting, t); i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	} else {
		p.inFlight -= bytes
	}
	p.grant()
	return ctx.Err()
}

// keepDistance spreads a window's calls over a round trip. Calls that begin together on one connection end together, and the
// way is then empty for a whole trip. If the context ends, it gives back the call's room.
func (p *Pace) keepDistance(ctx context.Context, bytes int64) error {
	now := time.Now()
	p.mu.Lock()
	wait := max(p.nextStart.Sub(now), 0)
	share := min(float64(bytes)/float64(max(p.window, minWindow)), 1)
	p.nextStart = now.Add(wait + time.Duration(share*float64(p.trip)))
	p.mu.Unlock()
	if wait < shortestWait {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		p.leave(bytes)
		return ctx.Err()
	}
}

// grant is called with mu held.
func (p *Pace) grant() {
	for len(p.waiting) > 0 && (p.inFlight == 0 || p.inFlight+p.waiting[0].bytes <= max(p.window, minWindow)) {
		p.inFlight += p.waiting[0].bytes
		close(p.waiting[0].granted)
		p.waiting = p.waiting[1:]
	}
}

// leave gives back the room of a call.
func (p *Pace) leave(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight -= bytes
	p.grant()
}

// measure makes a call that has entered, learns from how long it takes, and leaves.
func (p *Pace) measure(bytes int64, call func() error) error {
	defer p.leave(bytes)
	p.mu.Lock()
	before := p.delivered
	p.mu.Unlock()
	start := time.Now()
	if err := call(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delivered += bytes
	p.learn(p.delivered-before, max(time.Since(start), time.Microsecond))
	return nil
}

// learn takes the bytes that all calls have delivered in the time that one of them took.
func (p *Pace) learn(delivered int64, took time.Duration) {
	// At the smallest window a delay is not of this pace's making, so the way itself has become longer.
	if took < p.trip || p.window <= minWindow {
		p.trip = min(took, longestTrip)
	}
	window := max(p.window, minWindow)
	// Calls that share a connection tend to end together, so a long way needs more than one trip's worth to stay busy.
	allowed := p.trip*3/2 + queueTime
	fitting := int64(float64(delivered) * float64(allowed) / float64(took))
	if took <= allowed {
		// A quick call may have been small only because there was little to send, so it never narrows the window.
		p.window = min(max(fitting, window), 2*window, maxWindow)
	} else {
		p.window = max(min(fitting, window), window/2, minWindow)
	}
}
