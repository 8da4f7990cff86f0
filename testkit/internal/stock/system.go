// Package stock deals with the parts of Proto.Actor that keep state between runs, or that draw on chance which no seed
// decides. Proto.Actor has no options for them, so this package depends on how its pinned version is built.
package stock

import (
	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/eventstream"
	"github.com/asynkron/protoactor-go/extensions"
	"github.com/hashicorp/go-hclog"
	cmap "github.com/orcaman/concurrent-map"

	"github.com/muster/muster/actors"
)

// Systems makes actor systems that share no process, id, subscriber or extension. Proto.Actor's own constructor takes
// longer than a short scenario does, so it is called once, for the fields that are not exported.
type Systems struct{ template *actor.ActorSystem }

// New makes a system in the state in which Proto.Actor's constructor leaves one. It must be called outside a synctest
// bubble, because the template holds a channel.
func (s *Systems) New() *actor.ActorSystem {
	// A Shutdown is the one thing that a system would pass on to the next.
	if s.template == nil || s.template.IsStopped() {
		s.template = actors.NewSystem(hclog.NewNullLogger())
	}
	system := new(*s.template)
	system.ID = "testkit"
	system.Config = new(*s.template.Config)
	system.ProcessRegistry = &actor.ProcessRegistryValue{
		ActorSystem: system, Address: s.template.Address(), LocalPIDs: &actor.SliceMap{LocalPIDs: []cmap.ConcurrentMap{cmap.New()}},
	}
	system.Root = actor.NewRootContext(system, nil)
	system.Guardians = actor.NewGuardians(system)
	system.EventStream = eventstream.NewEventStream()
	system.DeadLetter = actor.NewDeadLetter(system)
	system.Extensions = extensions.NewExtensions()
	system.Extensions.Register(actor.NewMetrics(system, nil))
	system.ProcessRegistry.Add(actor.NewEventStreamProcess(system), "eventstream")
	return system
}

// WithOwnRoot gives a system that shares all its processes with this one, and has a root context of its own. Middleware
// on one root does not affect the other.
func WithOwnRoot(system *actor.ActorSystem) *actor.ActorSystem {
	twin := new(*system)
	twin.Root = actor.NewRootContext(twin, nil)
	return twin
}
