package stock

import (
	"math/rand/v2"
	"path"
	"reflect"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/extensions"
)

// routers is an extension of an actor system that says how the actors inside its routers are to run.
type routers struct {
	mailbox actor.MailboxProducer
	random  *rand.Rand
}

var routersID = extensions.NextExtensionID()

func (*routers) ExtensionID() extensions.ExtensionID { return routersID }

// SimulateRouters gives the actor inside each of a system's routers this kind of mailbox, and makes random routers choose
// by random. The mailbox must deliver Started at once, because the spawn of a router waits for that.
func SimulateRouters(system *actor.ActorSystem, mailbox actor.MailboxProducer, random *rand.Rand) {
	system.Extensions.Register(&routers{mailbox, random})
}

// A router makes the props of its inner actor itself, and this variable is the only place at which they pass by. It is
// replaced before any system exists, and other systems are not affected.
func init() {
	spawn := actor.DefaultSpawner
	actor.DefaultSpawner = func(system *actor.ActorSystem, id string, props *actor.Props, parent actor.SpawnerContext) (*actor.PID, error) {
		r, simulated := system.Extensions.Get(routersID).(*routers)
		if simulated && path.Base(id) == "router" {
			props = props.Clone(actor.WithMailbox(r.mailbox), actor.WithContextDecorator(r.seedChoices))
		}
		return spawn(system, id, props, parent)
	}
}

func (r *routers) seedChoices(next actor.ContextDecoratorFunc) actor.ContextDecoratorFunc {
	return func(ctx actor.Context) actor.Context { return routerContext{next(ctx), r.random} }
}

// routerContext is the context through which a router sends to its routees.
type routerContext struct {
	actor.Context
	random *rand.Rand
}

// Send chooses again where a random router has chosen, since that took its choice from the global source.
func (c routerContext) Send(to *actor.PID, message any) {
	if routees := c.randomRoutees(); routees != nil && routees.Contains(to) {
		to = routees.Get(c.random.IntN(routees.Len()))
	}
	c.Context.Send(to, message)
}

// randomRoutees gives nil for any other kind of router.
func (c routerContext) randomRoutees() *actor.PIDSet {
	state := field(reflect.ValueOf(c.Actor()), "state").Elem()
	if state.Type().String() != "*router.randomRouterState" {
		return nil
	}
	return (*actor.PIDSet)(field(state, "routees").UnsafePointer())
}
