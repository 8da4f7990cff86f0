package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
)

// child is what the LifecycleManager knows of each of its children.
type child struct {
	// kind is also how the child's name starts.
	kind string
	// At most one of these is set, to the workflow or the worker that the child stands for.
	workflow int64
	worker   string
}

// spawner spawns any number of actors from one Props, which is much cheaper than making a Props for each.
type spawner struct {
	props *actor.Props
	// next is what the Props' producer returns. Proto.Actor calls that during the spawn, and would call it again only to
	// restart the child, which the LifecycleManager never does.
	next actor.Actor
}

func newSpawner(rt seam.Runtime, options ...actor.PropsOption) *spawner {
	s := &spawner{}
	s.props = seam.Props(rt, func() actor.Actor { return s.next }, options...)
	return s
}

func (reg *registry) spawn(ctx actor.Context, is child, spawned actor.Actor, options ...actor.PropsOption) *actor.PID {
	return reg.spawnWith(ctx, newSpawner(reg.Runtime, options...), is, spawned)
}

func (reg *registry) spawnWith(ctx actor.Context, s *spawner, is child, spawned actor.Actor) *actor.PID {
	s.next = spawned
	pid := ctx.SpawnPrefix(s.props, is.kind)
	s.next = nil
	reg.children[pid] = is
	return pid
}

func (m *lifecycleManager) noteTerminated(ctx actor.Context, pid *actor.PID) {
	if m.registry != nil {
		delete(m.registry.children, pid)
	}
	m.settleIfAlone(ctx)
}
