package process

import (
	"time"

	"github.com/muster/muster/cluster/internal/footprint"
)

// measurePatience bounds the wait for a helper to take a reading.
const measurePatience = time.Second

// CanLimitMemory reports whether this system lets a [Spec] have a MemoryLimit.
func CanLimitMemory() bool { return footprint.Available() }

// Usage returns what the command has used, as of the last look at it. It is zero for the first second, and on systems
// other than Linux.
func (p *Process) Usage() footprint.Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.usage
}

func (p *Process) noteUsage(usage footprint.Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.usage = usage
}

// Measure has the helper look at the command now, and waits for that. It must not be called concurrently.
func (p *Process) Measure() footprint.Usage {
	measured := make(chan struct{})
	p.order(func(o *orders) {
		o.measures++
		p.measured = measured
		if p.send == nil {
			p.endMeasure()
		}
	})
	select {
	case <-measured:
	case <-time.After(measurePatience):
	}
	return p.Usage()
}

func (p *Process) noteMeasure(usage footprint.Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.usage = usage
	p.endMeasure()
}

// endMeasure is called with mu held.
func (p *Process) endMeasure() {
	if p.measured != nil {
		close(p.measured)
		p.measured = nil
	}
}

// smallCrowd is the number of commands with a limit up to which each is watched as closely as if it were alone.
const smallCrowd = 4

// crowd is the commands that have a memory limit. Their helpers share one budget for watching them, so each is told roughly how
// many there are.
type crowd struct {
	members map[*Process]struct{}
	told    int
}

func (c *crowd) join(p *Process) {
	if c.members == nil {
		c.members = map[*Process]struct{}{}
		c.told = smallCrowd
	}
	c.members[p] = struct{}{}
	p.orders.crowd = c.told
	if len(c.members) > c.told {
		c.tell(2 * c.told)
	}
}

func (c *crowd) leave(p *Process) {
	delete(c.members, p)
	if c.told > smallCrowd && len(c.members) <= c.told/4 {
		c.tell(c.told / 2)
	}
}

func (c *crowd) tell(size int) {
	c.told = size
	for p := range c.members {
		p.order(func(o *orders) { o.crowd = size })
	}
}
