package testkit

import (
	"fmt"
	"reflect"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// System is the actor system of the simulation. What is spawned from its root context runs on real
// goroutines: use [Sim.Spawn].
func (s *Sim) System() *actor.ActorSystem { return s.system }

// Spawn starts any Proto.Actor actor in the simulation. It, its children and theirs get their
// messages one step at a time, and their receive timeouts on the virtual clock. Supervision works as
// usual; for a strategy that counts restarts in virtual time, see [Sim.OneForOne].
func (s *Sim) Spawn(props *actor.Props) *actor.PID { return s.system.Root.Spawn(s.adopt(props)) }

// adopt gives props the simulation's options. It also makes the actor pass them on to its children, which would
// otherwise inherit none.
func (s *Sim) adopt(props *actor.Props) *actor.Props {
	inherit := actor.WithContextDecorator(func(next actor.ContextDecoratorFunc) actor.ContextDecoratorFunc {
		return func(ctx actor.Context) actor.Context { return parentContext{next(ctx), s} }
	})
	return props.Clone(append(s.home.runtime().Options(), inherit)...)
}

type parentContext struct {
	actor.Context
	sim *Sim
}

func (c parentContext) Spawn(props *actor.Props) *actor.PID {
	return c.Context.Spawn(c.sim.adopt(props))
}

func (c parentContext) SpawnPrefix(props *actor.Props, prefix string) *actor.PID {
	return c.Context.SpawnPrefix(c.sim.adopt(props), prefix)
}

func (c parentContext) SpawnNamed(props *actor.Props, name string) (*actor.PID, error) {
	return c.Context.SpawnNamed(c.sim.adopt(props), name)
}

// Send puts a message in an actor's mailbox. It is delivered when the simulation moves.
func (s *Sim) Send(to *actor.PID, message any) { s.system.Root.Send(to, message) }

// Stop asks an actor to stop.
func (s *Sim) Stop(pid *actor.PID) { s.system.Root.Stop(pid) }

// OneForOne is a supervisor strategy that restarts a failed child, and stops one that fails more
// than restarts times within a span of virtual time.
func (s *Sim) OneForOne(restarts int, within time.Duration) actor.SupervisorStrategy {
	return &oneForOne{sim: s, restarts: restarts, within: within, failures: map[string][]time.Duration{}}
}

type oneForOne struct {
	sim      *Sim
	restarts int
	within   time.Duration
	failures map[string][]time.Duration
}

func (o *oneForOne) HandleFailure(_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, _, _ any) {
	now := o.sim.Elapsed()
	recent := append(o.failures[child.Id], now)
	for now-recent[0] > o.within {
		recent = recent[1:]
	}
	o.failures[child.Id] = recent
	if len(recent) > o.restarts {
		supervisor.StopChildren(child)
	} else {
		supervisor.RestartChildren(child)
	}
}

// Probe is an actor that takes messages of type T, for a test to look at.
type Probe[T any] struct {
	sim      *Sim
	pid      *actor.PID
	received []any
	ended    map[string]bool
}

// NewProbe spawns a probe.
func NewProbe[T any](sim *Sim) *Probe[T] {
	p := &Probe[T]{sim: sim, ended: map[string]bool{}}
	p.pid = sim.system.Root.SpawnPrefix(sim.adopt(actor.PropsFromFunc(p.receive)), "probe")
	return p
}

type watchRequest struct{ pid *actor.PID }

func (p *Probe[T]) receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case watchRequest:
		ctx.Watch(message.pid)
	case *actor.Terminated:
		p.ended[message.Who.Id] = true
	case *actor.Started, *actor.Stopping, *actor.Stopped:
	default:
		p.received = append(p.received, message)
	}
}

// PID is where to send to the probe.
func (p *Probe[T]) PID() *actor.PID { return p.pid }

// Request sends a message with the probe as its sender, so that the answer comes to the probe.
func (p *Probe[T]) Request(to *actor.PID, message any) {
	p.sim.system.Root.RequestWithCustomSender(to, message, p.pid)
}

// Expect runs the world until the probe has a message, and gives it. The test fails if it is not a
// T, or if none can come.
func (p *Probe[T]) Expect() T {
	p.sim.Await(fmt.Sprintf("a %v at a probe", reflect.TypeFor[T]()), func() bool { return len(p.received) > 0 })
	next := p.received[0]
	p.received = p.received[1:]
	message, is := next.(T)
	if !is {
		p.sim.Fatalf("a probe expected a %v and got the %T %+v", reflect.TypeFor[T](), next, next)
	}
	return message
}

// ExpectSilence lets d pass, and fails the test if the probe has or gets a message.
func (p *Probe[T]) ExpectSilence(d time.Duration) {
	if p.sim.runUntil(func() bool { return len(p.received) > 0 }, p.sim.Elapsed()+d) {
		p.sim.Fatalf("a probe expected silence for %s and got the %T %+v", d, p.received[0], p.received[0])
	}
}

// ExpectTerminated runs the world until an actor has stopped. The test fails if it never can.
func (p *Probe[T]) ExpectTerminated(pid *actor.PID) {
	p.sim.Send(p.pid, watchRequest{pid})
	p.sim.Await("an actor to stop", func() bool { return p.ended[pid.Id] })
}
