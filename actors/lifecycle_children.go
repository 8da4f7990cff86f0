package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/progress"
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

func (s *spawner) spawn(ctx actor.Context, kind string, spawned actor.Actor) *actor.PID {
	s.next = spawned
	pid := ctx.SpawnPrefix(s.props, kind)
	s.next = nil
	return pid
}

func (reg *registry) spawn(ctx actor.Context, is child, spawned actor.Actor, options ...actor.PropsOption) *actor.PID {
	return reg.spawnWith(ctx, newSpawner(reg.Runtime, options...), is, spawned)
}

func (reg *registry) spawnWith(ctx actor.Context, s *spawner, is child, spawned actor.Actor) *actor.PID {
	pid := s.spawn(ctx, is.kind, spawned)
	reg.children[pid] = is
	return pid
}

// spawnedJob is a Job, and the PID that it was given.
type spawnedJob struct {
	job
	pid *actor.PID
}

// spawnJob spawns the Job of an attempt, which the registry knows until the attempt's outcome is committed.
func (reg *registry) spawnJob(ctx actor.Context, attempt *progress.Attempt, owner *actor.PID) *actor.PID {
	spawned := &spawnedJob{job: job{deps: reg.dependencies, attempt: attempt, owner: owner}}
	spawned.pid = reg.jobSpawner.spawn(ctx, "job", &spawned.job)
	reg.jobs.Put(attempt.ID, spawned)
	return spawned.pid
}

// childAt says what a child is. Finding a Job means looking at them all, so it is only for blaming a panic.
func (reg *registry) childAt(pid *actor.PID) child {
	if is, known := reg.children[pid]; known {
		return is
	}
	for _, spawned := range reg.jobs.Values() {
		if spawned.pid == pid {
			return child{kind: "job", workflow: spawned.attempt.Workflow}
		}
	}
	return child{}
}

func (m *lifecycleManager) noteTerminated(ctx actor.Context, pid *actor.PID) {
	if m.registry != nil {
		delete(m.registry.children, pid)
	}
	m.resumeRebuild(ctx)
}
