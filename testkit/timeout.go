package testkit

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// useStockTimeouts gives users' actors a receive timeout that behaves as Proto.Actor's does. Muster's own counts from the
// start of a message and is hidden from middleware, which shows once an actor can take time over a message.
func (s *Sim) useStockTimeouts() {
	timed := func(next actor.ContextDecoratorFunc) actor.ContextDecoratorFunc {
		return func(ctx actor.Context) actor.Context {
			return &timedContext{Context: next(ctx), sim: s, stop: func() {}}
		}
	}
	s.adoption = []actor.PropsOption{actor.WithMailbox(s.home.mailboxesOf(usersActor)), actor.WithContextDecorator(timed, s.decorate)}
}

// timedContext keeps the receive timeout on the simulation's clock. Proto.Actor's own timer would be virtual too, but it
// changes the actor's state from another goroutine, which the race detector reports.
type timedContext struct {
	actor.Context
	sim     *Sim
	timeout time.Duration
	// stop stops the timer.
	stop func()
}

func (c *timedContext) ReceiveTimeout() time.Duration { return c.timeout }
func (c *timedContext) CancelReceiveTimeout()         { c.SetReceiveTimeout(0) }

func (c *timedContext) SetReceiveTimeout(d time.Duration) {
	if d < time.Millisecond {
		d = 0
	}
	if d != c.timeout {
		c.stopTimer()
		c.timeout = d
		c.startTimer()
	}
}

func (c *timedContext) Receive(envelope *actor.MessageEnvelope) {
	switch envelope.Message.(type) {
	case actor.NotInfluenceReceiveTimeout:
		c.Context.Receive(envelope)
	case *actor.Restarting, *actor.Stopped:
		c.Context.Receive(envelope)
		c.CancelReceiveTimeout()
	default:
		c.stopTimer()
		c.Context.Receive(envelope)
		c.stopTimer()
		c.startTimer()
	}
}

func (c *timedContext) stopTimer() {
	if c.timeout > 0 {
		c.stop()
	}
}

func (c *timedContext) startTimer() {
	if c.timeout == 0 {
		return
	}
	c.stop = c.sim.home.After(c.timeout, func() {
		c.timeout = 0
		c.sim.ownSystem.Root.Send(c.Self(), &actor.ReceiveTimeout{})
	})
}
