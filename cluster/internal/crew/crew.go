// Package crew runs functions as the go statement does, on goroutines that are used again. A new
// goroutine spends longer growing its stack than a short job or one message takes to run.
package crew

import "sync"

// maxIdle bounds the goroutines that are kept.
const maxIdle = 32

// Crew never makes a function wait for another to return. The zero value is ready to use.
type Crew struct {
	mu    sync.Mutex
	queue []func()
	next  int
	// called says that a goroutine is on its way to the queue. One always is while that is not empty.
	called bool
	idle   []chan bool
	closed bool
}

// Go runs f in the background.
func (c *Crew) Go(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, f)
	c.call()
}

func (c *Crew) call() {
	if c.called {
		return
	}
	c.called = true
	if n := len(c.idle); n > 0 {
		c.idle[n-1] <- true
		c.idle = c.idle[:n-1]
	} else {
		go c.work()
	}
}

func (c *Crew) work() {
	wake := make(chan bool, 1)
	for wasCalled := true; ; {
		c.mu.Lock()
		if wasCalled {
			c.called = false
		}
		if c.next == len(c.queue) {
			stay := !c.closed && len(c.idle) < maxIdle
			if stay {
				c.idle = append(c.idle, wake)
			}
			c.mu.Unlock()
			if !stay || !<-wake {
				return
			}
			wasCalled = true
			continue
		}
		f := c.take()
		c.mu.Unlock()
		f()
		wasCalled = false
	}
}

// take calls another goroutine for what is left, since f may block.
func (c *Crew) take() (f func()) {
	f, c.queue[c.next] = c.queue[c.next], nil
	c.next++
	if 2*c.next >= len(c.queue) {
		left := copy(c.queue, c.queue[c.next:])
		clear(c.queue[left:])
		c.queue, c.next = c.queue[:left], 0
	}
	if len(c.queue) > 0 {
		c.call()
	}
	return f
}

// Close ends the idle goroutines. Go still works, and keeps none.
func (c *Crew) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, wake := range c.idle {
		wake <- false
	}
	c.idle, c.closed = nil, true
}
