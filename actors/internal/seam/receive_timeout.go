package seam

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// WithReceiveTimeout replaces Proto.Actor's receive timer, which runs on wall time and can fire just
// after a message. Like it, this one fires once and must then be set again.
func WithReceiveTimeout(clock Clock) actor.PropsOption {
	return actor.WithContextDecorator(func(next actor.ContextDecoratorFunc) actor.ContextDecoratorFunc {
		return func(ctx actor.Context) actor.Context { return &timeoutContext{Context: next(ctx), clock: clock} }
	})
}

// timeoutContext records the time of each message instead of resetting a timer. When its timer fires it sends
// the actor a timeoutCheck, so the decision is made in order with the actor's other messages.
type timeoutContext struct {
	actor.Context
	clock   Clock
	timeout time.Duration
	since   time.Time
	check   *timeoutCheck
}

type timeoutCheck struct{ stop func() }

func (c *timeoutContext) ReceiveTimeout() time.Duration { return c.timeout }
func (c *timeoutContext) CancelReceiveTimeout()         { c.SetReceiveTimeout(0) }

func (c *timeoutContext) SetReceiveTimeout(d time.Duration) {
	if d == c.timeout {
		return
	}
	if c.check != nil {
		c.check.stop()
	}
	c.timeout = max(d, 0)
	c.since = c.clock.Now()
	c.check = nil
	if d > 0 {
		c.checkAfter(d)
	}
}

func (c *timeoutContext) checkAfter(d time.Duration) {
	check, root, self := &timeoutCheck{}, c.ActorSystem().Root, c.Self()
	c.check, check.stop = check, c.clock.After(d, func() { root.Send(self, check) })
}

func (c *timeoutContext) Receive(envelope *actor.MessageEnvelope) {
	switch message := envelope.Message.(type) {
	case *timeoutCheck:
		if message != c.check {
			return
		}
		if left := c.timeout - c.clock.Now().Sub(c.since); left > 0 {
			c.checkAfter(left)
			return
		}
		c.timeout, c.check, envelope = 0, nil, actor.WrapEnvelope(&actor.ReceiveTimeout{})
	case *actor.Stopped, *actor.Restarting:
		c.CancelReceiveTimeout()
	case actor.NotInfluenceReceiveTimeout:
	default:
		c.since = c.clock.Now()
	}
	c.Context.Receive(envelope)
}
