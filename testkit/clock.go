package testkit

import (
	"container/heap"
	"math"
	"time"
)

// Forever is how long a job takes that ends only when it is stopped.
const Forever = time.Duration(math.MaxInt64)

// routine is the longest timer of an actor that is assumed to be a heartbeat or a tick. Such timers alone
// never end a wait.
const routine = time.Minute

var origin = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// clock is virtual time. Its timers fire in order of their time, and then in the order in which they were
// set.
type clock struct {
	origin  time.Time
	elapsed time.Duration
	// A large pool sets thousands of timers for the same time, so the heap holds times, not timers.
	moments momentHeap
	byTime  map[time.Duration]*moment
	urgent  []func()
	// work counts the timers that may end a wait.
	work int
}

type moment struct {
	at     time.Duration
	timers []*timer
}

// timer is one pending call. Its fire is nil once it has fired or been stopped.
type timer struct {
	work bool
	fire func()
}

func (c *clock) after(d time.Duration, work bool, fire func()) (stop func()) {
	if d >= Forever-c.elapsed {
		return func() {}
	}
	at, t := c.elapsed+max(d, 0), &timer{work, fire}
	m := c.byTime[at]
	if m == nil {
		m = &moment{at: at}
		if c.byTime == nil {
			c.byTime = map[time.Duration]*moment{}
		}
		c.byTime[at] = m
		heap.Push(&c.moments, m)
	}
	m.timers = append(m.timers, t)
	if work {
		c.work++
	}
	return func() { c.disarm(t) }
}

// first sets a timer that is due now, ahead of any others that are.
func (c *clock) first(fire func()) { c.urgent = append(c.urgent, fire) }

func (c *clock) disarm(t *timer) {
	if t.fire != nil && t.work {
		c.work--
	}
	t.fire = nil
}

// next returns the time of the first pending timer, or Forever. It drops the fired and stopped timers before that one.
func (c *clock) next() time.Duration {
	for len(c.moments) > 0 {
		m := c.moments[0]
		for ; len(m.timers) > 0; m.timers = m.timers[1:] {
			if m.timers[0].fire != nil {
				return m.at
			}
		}
		delete(c.byTime, m.at)
		heap.Pop(&c.moments)
	}
	return Forever
}

func (c *clock) due() bool { return c.next() <= c.elapsed || len(c.urgent) > 0 }

// fire fires the timer that is due, and reports whether it is one that may end a wait.
func (c *clock) fire() bool {
	if len(c.urgent) > 0 {
		fire := c.urgent[0]
		c.urgent = c.urgent[1:]
		fire()
		return false
	}
	t := c.moments[0].timers[0]
	fire := t.fire
	c.disarm(t)
	fire()
	return t.work
}

type momentHeap []*moment

func (h momentHeap) Len() int           { return len(h) }
func (h momentHeap) Less(i, j int) bool { return h[i].at < h[j].at }
func (h momentHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *momentHeap) Push(m any)        { *h = append(*h, m.(*moment)) }

func (h *momentHeap) Pop() any {
	last := len(*h) - 1
	m := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return m
}
