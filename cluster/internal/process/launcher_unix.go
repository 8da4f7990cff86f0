//go:build unix

package process

import (
	"errors"
	"os"
	"slices"
	"sync"
	"time"
)

// idleLife is how long a surplus helper waits for another command. It ends within twice that.
const idleLife = 20 * time.Second

// launcher runs each command on a helper from its pool.
type launcher struct {
	env     []string
	closing chan struct{}
	trimmer sync.WaitGroup

	mu     sync.Mutex
	idle   []*helperLink // most recently used last
	busy   map[*helperLink]struct{}
	closed bool
}

func newLauncher(env []string) (*launcher, error) {
	// The first helper boots while the host does, instead of delaying the first command.
	first, err := startHelper(env)
	if err != nil {
		return nil, err
	}
	l := &launcher{env: env, closing: make(chan struct{}), idle: []*helperLink{first}, busy: map[*helperLink]struct{}{}}
	l.trimmer.Go(l.trimUntilClosed)
	return l, nil
}

func (l *launcher) run(spec Spec, p *Process) Exit {
	for {
		h, fresh, err := l.acquire()
		if err != nil {
			return cannotRun(err)
		}
		if err := h.begin(spec, p); err != nil {
			// The helper died before it had the request, so the command can safely be offered to another.
			l.forget(h)
			cause := h.bury()
			if fresh && !errors.Is(err, os.ErrClosed) {
				return cannotRun(cause)
			}
			continue
		}
		p.attach(h.sendOrders)
		exit, reusable, err := h.follow(spec)
		p.detach()
		if err != nil {
			l.forget(h)
			exit = exitKilled
			exit.Err = h.bury()
		} else if !reusable || !l.release(h) {
			l.forget(h)
			h.end()
		}
		return exit
	}
}

func (l *launcher) acquire() (h *helperLink, fresh bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, false, errClosed
	}
	if last := len(l.idle) - 1; last >= 0 {
		h = l.idle[last]
		l.idle = slices.Delete(l.idle, last, last+1)
		l.busy[h] = struct{}{}
		return h, false, nil
	}

	l.mu.Unlock()
	h, err = startHelper(l.env)
	l.mu.Lock()
	if err != nil {
		return nil, false, err
	}
	if l.closed {
		h.end()
		return nil, false, errClosed
	}
	l.busy[h] = struct{}{}
	return h, true, nil
}

// release puts a helper back, unless the pool is closed.
func (l *launcher) release(h *helperLink) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	delete(l.busy, h)
	h.idleSince = time.Now()
	l.idle = append(l.idle, h)
	return true
}

func (l *launcher) forget(h *helperLink) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.busy, h)
}

func (l *launcher) trimUntilClosed() {
	ticker := time.NewTicker(idleLife)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			l.trim(now.Add(-idleLife))
		case <-l.closing:
			return
		}
	}
}

// trim ends the helpers that have been idle since before the given time, but keeps one ready.
func (l *launcher) trim(before time.Time) {
	l.mu.Lock()
	n := 0
	for n < len(l.idle)-1 && l.idle[n].idleSince.Before(before) {
		n++
	}
	surplus := slices.Clone(l.idle[:n])
	l.idle = slices.Delete(l.idle, 0, n)
	l.mu.Unlock()
	endAll(surplus)
}

// close ends the idle helpers, and makes every run in progress kill its command and end its own.
func (l *launcher) close() {
	l.mu.Lock()
	l.closed = true
	idle := l.idle
	l.idle = nil
	for h := range l.busy {
		h.hangUp()
	}
	l.mu.Unlock()
	close(l.closing)
	endAll(idle)
	l.trimmer.Wait()
}

func endAll(helpers []*helperLink) {
	for _, h := range helpers {
		h.hangUp() // so that they exit side by side
	}
	for _, h := range helpers {
		h.end()
	}
}
