package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// groupBytes is the size at which the Journal stops adding changes to a commit. A single change may be
// larger, since changes are never split.
const groupBytes = 8 << 20

// change is a set of writes that are committed atomically, and never before those of an earlier change.
type change struct {
	writes records.Writes
	// After the writes are committed, the Journal sends the message in then, if there is one, to the
	// actor in to. This is how an actor waits for the disk without blocking. Even if there are no
	// writes, the message is sent only after earlier changes are committed, and only if this node still
	// leads.
	to   *actor.PID
	then any
	// event, if set, is sent to the event listeners after the commit.
	event *messages.WorkerEvent
	// lazy tells the Journal not to start a commit for this change, so that it can share one with the
	// next. The sender must make sure that another change follows at once, or this one is left waiting.
	lazy bool
}

type (
	// groupDone carries the store's answer to the commit in progress.
	groupDone struct{ err error }
	// commitFailed tells the LifecycleManager that memory may no longer match the store.
	commitFailed struct {
		deps *dependencies
		err  error
	}
)

// journal is the Journal. It collects the changes that arrive during one commit and writes them as the
// next. Only one commit is in progress at a time, so a change is never stored after an earlier one has
// failed.
type journal struct {
	deps    *dependencies
	waiting []*change
	group   []*change
}

func (j *journal) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *change:
		j.add(ctx, message)
	case groupDone:
		j.finish(ctx, message.err)
	}
}

func (j *journal) add(ctx actor.Context, c *change) {
	if len(c.writes) > 0 || c.then != nil {
		j.waiting = append(j.waiting, c)
	}
	if !c.lazy {
		j.commit(ctx)
	}
}

func (j *journal) commit(ctx actor.Context) {
	if j.group != nil || len(j.waiting) == 0 {
		return
	}
	batch, taken := &wire.Batch{Epoch: j.deps.epoch, Term: j.deps.Term}, 0
	for size := 0; taken < len(j.waiting) && size < groupBytes; taken++ {
		writes := j.waiting[taken].writes
		batch.Writes, size = append(batch.Writes, writes...), size+writes.Size()
	}
	j.group = j.waiting[:taken]
	j.waiting = j.waiting[taken:]
	if len(j.waiting) == 0 {
		j.waiting = nil
	}
	root, self := ctx.ActorSystem().Root, ctx.Self()
	j.deps.Store.Commit(batch, func(err error) { root.Send(self, groupDone{err}) })
}

func (j *journal) finish(ctx actor.Context, err error) {
	if err != nil {
		// Leaving j.group set keeps this Journal from committing anything more.
		ctx.Send(ctx.Parent(), commitFailed{j.deps, err})
		return
	}
	for _, c := range j.group {
		if c.event != nil {
			j.deps.listeners.Tell(0, &messages.EventsResponse{Workers: []*messages.WorkerEvent{c.event}})
		}
		if c.then != nil {
			ctx.Send(c.to, c.then)
		}
	}
	clear(j.group)
	j.group = nil
	j.commit(ctx)
}
