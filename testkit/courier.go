package testkit

import (
	"iter"

	"github.com/petermattis/goid"
)

// courier is the part of a task that hands messages to users' actors. Such an actor may wait in the middle of a message
// while the rest of the world goes on, so it cannot run on the simulation's own goroutine.
type courier struct {
	// box is the mailbox whose message it is delivering, or nil.
	box      *mailbox
	delivery delivery
	// coroutine is set outside a bubble, where nothing needs to notice that an actor has blocked. A coroutine's turn
	// costs a fraction of a goroutine's.
	coroutine *coroutine
}

type coroutine struct {
	next  func() (struct{}, bool)
	yield func(struct{}) bool
}

func (c *coroutine) resume(t *task) {
	_, alive := c.next()
	t.ended = !alive
}

// deliverByCourier returns when the actor has handled the message, or waits in the middle of it. It gets no other
// message until it has finished.
func (s *Sim) deliverByCourier(box *mailbox, d delivery) {
	t := s.idleCourier()
	t.box = box
	t.delivery = d
	t.number = box.number
	box.busy = true
	s.giveTurn(t)
	box.schedule()
}

func (s *Sim) idleCourier() *task {
	if last := len(s.tasks.idle) - 1; last >= 0 {
		t := s.tasks.idle[last]
		s.tasks.idle = s.tasks.idle[:last]
		return t
	}
	t := s.newTask(s.home, "an actor")
	t.then = func() {
		if len(s.failures) == 0 {
			s.Errorf("%s called runtime.Goexit. %s", t.title(), assertOnSim)
		}
	}
	if s.bubble != nil {
		t.launch(t.carry)
		return t
	}
	c := &coroutine{}
	// The coroutine is always run to its end, by killTasks at the latest, so it needs no stop.
	c.next, _ = iter.Pull(func(yield func(struct{}) bool) {
		c.yield = yield
		t.goroutine = goid.Get()
		s.holder.Store(t.goroutine)
		t.run(t.carry)
	})
	t.coroutine = c
	return t
}

// carry delivers one message at each of its turns.
func (t *task) carry() {
	for {
		box := t.box
		box.handle(t.delivery)
		t.sim.enter()
		if t.killed {
			return
		}
		box.busy = false
		box.schedule()
		t.box = nil
		t.sim.tasks.idle = append(t.sim.tasks.idle, t)
		t.yield()
	}
}
