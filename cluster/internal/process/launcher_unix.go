//go:build unix

package process

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// idleLife is how long a surplus helper waits for another command. It ends within twice that.
	idleLife = 20 * time.Second
	// roomLife is how long one measure of the room for helpers is good for.
	roomLife = 250 * time.Millisecond
)

// launcher runs each command on a helper from its pool.
type launcher struct {
	env     []string
	closing chan struct{}
	trimmer sync.WaitGroup

	// starting is held while a helper starts, because that briefly takes a thread and more descriptors than the
	// helper keeps. It guards bound and measuredAt, and must be locked before mu.
	starting   sync.Mutex
	bound      Shortage
	measuredAt time.Time

	mu sync.Mutex
	// mostKept is the number of helpers beyond which one that has finished its command ends.
	mostKept int
	idle     []*helperLink // most recently used last
	busy     map[*helperLink]struct{}
	closed   bool
}

func newLauncher(env []string) (*launcher, error) {
	l := &launcher{env: env, closing: make(chan struct{}), busy: map[*helperLink]struct{}{}}
	// The first helper boots while the host does, instead of delaying the first command.
	first, _, err := l.acquire()
	if err != nil {
		return nil, fmt.Errorf("this machine cannot start even one job: %w", explainRefusal(err, 0))
	}
	l.release(first)
	l.trimmer.Go(l.trimUntilClosed)
	return l, nil
}

func (l *launcher) run(spec Spec, p *Process) Exit {
	exit := l.runOnHelper(spec, p)
	if exit.Err == nil {
		return exit
	}
	exit.Err = explainRefusal(exit.Err, l.running())
	if shortage, short := errors.AsType[*Shortage](exit.Err); short {
		l.keepAtMost(shortage.Room)
	}
	return exit
}

func (l *launcher) runOnHelper(spec Spec, p *Process) Exit {
	for {
		h, fresh, err := l.acquireFor(spec)
		if err != nil {
			return cannotRun(err)
		}
		if err := h.begin(spec, p); err != nil {
			// The helper died before it had the request, so the command can safely be offered to another.
			l.forget(h)
			cause := h.bury()
			if fresh && (spec.Connect != nil || !errors.Is(err, os.ErrClosed)) {
				exit := cannotRun(cause)
				exit.HelperSignalled = h.wasAskedToEnd()
				return exit
			}
			continue
		}
		p.attach(h.sendOrders)
		exit, reusable, err := h.follow(spec, p)
		p.detach()
		if err != nil {
			l.forget(h)
			exit = exitKilled
			exit.Err = h.bury()
		} else if !reusable || spec.Connect != nil || shortageErrno(exit.Err) != 0 || !l.release(h) {
			l.forget(h)
			h.end()
		}
		return exit
	}
}

// acquireFor gives a connected command a fresh helper, since only one that is starting can be handed descriptors.
func (l *launcher) acquireFor(spec Spec) (h *helperLink, fresh bool, err error) {
	if spec.Connect == nil {
		return l.acquire()
	}
	l.starting.Lock()
	defer l.starting.Unlock()
	// Such a command takes the descriptors of several others, so a recent measure will do only while there is ample room.
	if l.running() >= l.bound.Room/connectedWeight {
		l.remeasure()
	}
	return l.startFresh(spec.Connect)
}

// acquire gives an idle helper, or else a fresh one if there is room for it.
func (l *launcher) acquire() (h *helperLink, fresh bool, err error) {
	h, err = l.takeIdle()
	if h != nil || err != nil {
		return h, false, err
	}
	l.starting.Lock()
	defer l.starting.Unlock()
	// A command may have ended during the wait.
	h, err = l.takeIdle()
	if h != nil || err != nil {
		return h, false, err
	}
	return l.startFresh(nil)
}

// startFresh is called with starting held.
func (l *launcher) startFresh(connect connector) (h *helperLink, fresh bool, err error) {
	if time.Since(l.measuredAt) > roomLife {
		l.remeasure()
	}
	if bound := l.bound; l.running() >= bound.Room {
		return nil, false, &bound
	}
	h, err = startHelper(l.env, connect)
	if err != nil {
		return nil, false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		h.end()
		return nil, false, errClosed
	}
	l.busy[h] = struct{}{}
	return h, true, nil
}

// takeIdle gives nil if no helper is idle.
func (l *launcher) takeIdle() (*helperLink, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errClosed
	}
	last := len(l.idle) - 1
	if last < 0 {
		return nil, nil
	}
	h := l.idle[last]
	l.idle = slices.Delete(l.idle, last, last+1)
	l.busy[h] = struct{}{}
	return h, nil
}

func (l *launcher) running() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.busy)
}

func (l *launcher) measure() Shortage {
	l.starting.Lock()
	defer l.starting.Unlock()
	l.remeasure()
	return l.bound
}

// remeasure is called with starting held.
func (l *launcher) remeasure() {
	l.mu.Lock()
	helpers := len(l.busy) + len(l.idle)
	l.mu.Unlock()
	l.bound = measureRoom(helpers)
	l.measuredAt = time.Now()
	l.keepAtMost(l.bound.Room)
}

func (l *launcher) keepAtMost(helpers int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mostKept = max(helpers, 1)
}

// release puts a helper back, unless the pool is closed or has more than there is room for.
func (l *launcher) release(h *helperLink) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.busy)+len(l.idle) > l.mostKept {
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
		h.hangUp() // Hang up on all of them first, so that they exit in parallel.
	}
	for _, h := range helpers {
		h.end()
	}
}
