package testkit

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// System is the actor system of the simulation, which no other run shares. Under [Check], what its root context spawns is
// simulated. Otherwise that runs on real goroutines: use [Sim.Spawn].
func (s *Sim) System() *actor.ActorSystem { return s.system }

// Spawn starts any Proto.Actor actor in the simulation. It, its children and theirs get their
// messages one step at a time, and their receive timeouts on the virtual clock.
func (s *Sim) Spawn(props *actor.Props) *actor.PID {
	s.enter()
	return s.root.Spawn(s.adopt(props))
}

// Send puts a message in an actor's mailbox. It is delivered when the simulation moves.
func (s *Sim) Send(to *actor.PID, message any) {
	if !s.hasTurn() {
		s.enterWith(to.GetId(), message)
	}
	s.ownSystem.Root.Send(to, message)
}

// Stop asks an actor to stop.
func (s *Sim) Stop(pid *actor.PID) {
	s.enterWith(pid.GetId())
	s.ownSystem.Root.Stop(pid)
}

// FailOnPanic makes any panic in one of the test's actors fail the run from now on, with its stack. Otherwise a panic is
// left to the actor's supervisor, and is only a line in the trace.
func (s *Sim) FailOnPanic() {
	s.enter()
	s.home.onPanic = func(box *mailbox, reason any) { s.Errorf("%s panicked: %v\n%s", box.name(), reason, box.stack) }
}

// OneForOne is a supervisor strategy that restarts a failed child, and stops one that fails more
// than restarts times within a span of virtual time. Under [Check], Proto.Actor's own strategies count virtual time too.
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
	o.sim.enter()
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
