// Package gopool runs functions as the go statement does, on goroutines that are used again. A new
// goroutine spends longer growing its stack than a short job or one message takes to run.
//
// On two cores, with go statements in its place for the actors, `muster bench submits` loses about a
// quarter of its rate and `chain` a fifth. With them in its place for jobs, `functions` loses about a tenth.
package gopool

import "sync"

// maxIdle bounds the goroutines that are kept.
const maxIdle = 32

// Pool never makes a function wait for another to return. The zero value is ready to use.
type Pool struct {
	mu    sync.Mutex
	queue []func()
	next  int
	// called says that a goroutine has been woken or started and has not yet looked at the queue.
	// That is always so while the queue is not empty, which is why no function waits for another.
	called bool
	idle   []chan bool
	closed bool
}

// Go runs f in the background.
func (p *Pool) Go(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(p.queue, f)
	p.call()
}

func (p *Pool) call() {
	if p.called {
		return
	}
	p.called = true
	if n := len(p.idle); n > 0 {
		p.idle[n-1] <- true
		p.idle = p.idle[:n-1]
	} else {
		go p.work()
	}
}

func (p *Pool) work() {
	wake := make(chan bool, 1)
	for wasCalled := true; ; {
		p.mu.Lock()
		if wasCalled {
			p.called = false
		}
		if p.next == len(p.queue) {
			stay := !p.closed && len(p.idle) < maxIdle
			if stay {
				p.idle = append(p.idle, wake)
			}
			p.mu.Unlock()
			if !stay || !<-wake {
				return
			}
			wasCalled = true
			continue
		}
		f := p.take()
		p.mu.Unlock()
		f()
		wasCalled = false
	}
}

// take removes the next function from the queue. If more are left it calls another goroutine for
// them, since f may block.
func (p *Pool) take() (f func()) {
	f, p.queue[p.next] = p.queue[p.next], nil
	p.next++
	if 2*p.next >= len(p.queue) {
		left := copy(p.queue, p.queue[p.next:])
		clear(p.queue[left:])
		p.queue, p.next = p.queue[:left], 0
	}
	if len(p.queue) > 0 {
		p.call()
	}
	return f
}

// Close ends the idle goroutines. Go still works afterwards, but its goroutines are no longer kept.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, wake := range p.idle {
		wake <- false
	}
	p.idle, p.closed = nil, true
}
