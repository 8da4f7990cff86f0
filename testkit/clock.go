package testkit

import (
	"container/heap"
	"math"
	"time"
)

// Forever is how long a job takes that ends only when it is stopped.
const Forever = time.Duration(math.MaxInt64)

// routine is the longest timer of an actor that is taken for a heartbeat or a tick, which alone end no wait.
const routine = time.Minute

var origin = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// clock is virtual time, and its timers in the order of their time, then of their making.
type clock struct {
	elapsed  time.Duration
	timers   timerHeap
	sequence uint64
	// work counts the timers that may end a wait.
	work int
}

type timer struct {
	at       time.Duration
	sequence uint64
	work     bool
	fire     func()
	// place is its index in the heap, or -1.
	place int
}

func (c *clock) Now() time.Time { return origin.Add(c.elapsed) }

func (c *clock) after(d time.Duration, work bool, fire func()) (stop func()) {
	if d >= Forever-c.elapsed {
		return func() {}
	}
	c.sequence++
	t := &timer{at: c.elapsed + max(d, 0), sequence: c.sequence, work: work, fire: fire}
	if heap.Push(&c.timers, t); work {
		c.work++
	}
	return func() { c.remove(t) }
}

func (c *clock) remove(t *timer) {
	if t.place >= 0 {
		if heap.Remove(&c.timers, t.place); t.work {
			c.work--
		}
	}
}

func (c *clock) next() (time.Duration, bool) {
	if len(c.timers) == 0 {
		return 0, false
	}
	return c.timers[0].at, true
}

func (c *clock) due() bool { return len(c.timers) > 0 && c.timers[0].at <= c.elapsed }

// fire fires the first timer, and reports whether it was work.
func (c *clock) fire() bool {
	t := c.timers[0]
	c.remove(t)
	t.fire()
	return t.work
}

type timerHeap []*timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].sequence < h[j].sequence
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *timerHeap) Push(t any) {
	t.(*timer).place = len(*h)
	*h = append(*h, t.(*timer))
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.place = nil, -1
	*h = (*h)[:last]
	return t
}
