package testkit

import (
	"fmt"
	"reflect"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// Probe is an actor that takes messages of type T, for a test to look at.
type Probe[T any] struct {
	sim      *Sim
	pid      *actor.PID
	received []any
	ended    map[string]bool
}

// NewProbe spawns a probe.
func NewProbe[T any](sim *Sim) *Probe[T] {
	sim.enter()
	p := &Probe[T]{sim: sim, ended: map[string]bool{}}
	p.pid = sim.ownSystem.Root.SpawnPrefix(actor.PropsFromFunc(p.receive, actor.WithMailbox(sim.home.mailboxesOf(ownActor))), "probe")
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
	p.sim.enterWith(to.GetId(), message)
	p.sim.ownSystem.Root.RequestWithCustomSender(to, message, p.pid)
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
	if p.sim.awaitFor(d, func() bool { return len(p.received) > 0 }) {
		p.sim.Fatalf("a probe expected silence for %s and got the %T %+v", d, p.received[0], p.received[0])
	}
}

// ExpectTerminated runs the world until an actor has stopped. The test fails if it never can.
func (p *Probe[T]) ExpectTerminated(pid *actor.PID) {
	p.sim.Send(p.pid, watchRequest{pid})
	p.sim.Await("an actor to stop", func() bool { return p.ended[pid.Id] })
}
