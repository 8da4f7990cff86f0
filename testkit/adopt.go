package testkit

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/testkit/internal/stock"
)

// This file brings users' actors, as they are, into the simulation.

// adopt gives props the simulation's mailbox, receive timeout and context.
func (s *Sim) adopt(props *actor.Props) *actor.Props {
	adopted := props.Clone(s.adoption...)
	if s.bubble != nil {
		adopted.Configure(stock.SeedBackoff(props, s.libraryRandom)...)
	}
	return adopted
}

// adoptRoot simulates what the user's code spawns from the root context, and the actors inside routers. Outside a bubble
// that would break tests which wait for them in real time.
func (s *Sim) adoptRoot() {
	stock.SimulateRouters(s.system, s.home.mailboxesOf(routersActor), s.libraryRandom)
	s.system.Root.WithSpawnMiddleware(func(actor.SpawnFunc) actor.SpawnFunc {
		return func(_ *actor.ActorSystem, id string, props *actor.Props, parent actor.SpawnerContext) (*actor.PID, error) {
			// The number in the id was drawn before the turn, so it must not decide the order.
			s.enterWith(actorName(id))
			// The parent may have a guardian, which the actor must keep. Only this middleware is taken off it.
			return parent.(*actor.RootContext).Copy().WithSpawnMiddleware().SpawnNamed(s.adopt(props), id)
		}
	})
	s.system.Root.WithSenderMiddleware(func(next actor.SenderFunc) actor.SenderFunc {
		return func(ctx actor.SenderContext, to *actor.PID, envelope *actor.MessageEnvelope) {
			s.enterWith(to.GetId(), envelope)
			if envelope.Sender == nil && envelope.Header == nil {
				// The envelope is only the middleware's doing.
				s.root.Send(to, envelope.Message)
			} else {
				next(ctx, to, envelope)
			}
		}
	})
	s.system.ProcessRegistry.Add(turnstile{s}, turnstileID)
}

func (s *Sim) decorate(next actor.ContextDecoratorFunc) actor.ContextDecoratorFunc {
	return func(ctx actor.Context) actor.Context { return usersContext{next(ctx), s} }
}

// usersContext adopts an actor's children, which would otherwise inherit no option. It also waits for the turn before
// any call that draws an id or passes through a router, since the order of such calls shows.
type usersContext struct {
	actor.Context
	sim *Sim
}

func (c usersContext) enter(to *actor.PID, message any) {
	if !c.sim.hasTurn() {
		c.sim.enterWith(c.Self().Id, to.GetId(), message)
	}
}

func (c usersContext) Spawn(props *actor.Props) *actor.PID {
	c.enter(nil, nil)
	return c.Context.Spawn(c.sim.adopt(props))
}

func (c usersContext) SpawnPrefix(props *actor.Props, prefix string) *actor.PID {
	c.enter(nil, prefix)
	return c.Context.SpawnPrefix(c.sim.adopt(props), prefix)
}

func (c usersContext) SpawnNamed(props *actor.Props, name string) (*actor.PID, error) {
	c.enter(nil, name)
	return c.Context.SpawnNamed(c.sim.adopt(props), name)
}

func (c usersContext) Send(to *actor.PID, message any) {
	c.enter(to, message)
	c.Context.Send(to, message)
}

func (c usersContext) Respond(message any) {
	c.enter(nil, message)
	c.Context.Respond(message)
}

func (c usersContext) Forward(to *actor.PID) {
	c.enter(to, nil)
	c.Context.Forward(to)
}

func (c usersContext) Request(to *actor.PID, message any) {
	c.enter(to, message)
	c.Context.Request(to, message)
}

func (c usersContext) RequestWithCustomSender(to *actor.PID, message any, sender *actor.PID) {
	c.enter(to, message)
	c.Context.RequestWithCustomSender(to, message, sender)
}

func (c usersContext) RequestFuture(to *actor.PID, message any, timeout time.Duration) *actor.Future {
	c.enter(to, message)
	if c.sim.hasTurn() {
		c.sim.noteRealTime(usedAFuture)
	}
	return c.Context.RequestFuture(to, message, timeout)
}

func (c usersContext) StopFuture(pid *actor.PID) *actor.Future {
	c.enter(pid, nil)
	return c.Context.StopFuture(pid)
}

func (c usersContext) PoisonFuture(pid *actor.PID) *actor.Future {
	c.enter(pid, nil)
	return c.Context.PoisonFuture(pid)
}

func (c usersContext) ReenterAfter(future *actor.Future, then func(result any, err error)) {
	c.enter(nil, nil)
	if c.sim.bubble != nil {
		future.PipeTo(&actor.PID{Address: c.sim.system.Address(), Id: turnstileID, RequestId: uint32(c.sim.nextNumber())})
	}
	c.Context.ReenterAfter(future, then)
}

const turnstileID = "testkit-turnstile"

// turnstile puts in order the futures that time out at the same moment. Their continuations all look alike, but a future
// sends to its pipes first, and the PID of this pipe carries a number.
type turnstile struct{ sim *Sim }

func (t turnstile) SendUserMessage(pid *actor.PID, _ any) {
	if !t.sim.hasTurn() {
		t.sim.bubble.awaitTurn([]any{pid.RequestId})
	}
}

func (turnstile) SendSystemMessage(*actor.PID, any) {}
func (turnstile) Stop(*actor.PID)                   {}
