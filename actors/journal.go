package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// groupBytes ends a group. A single change may be larger.
const groupBytes = 8 << 20

// change is writes that are committed together, and after those of every earlier change.
type change struct {
	writes records.Writes
	// then, if set, is sent to to once they are committed. With no writes it is still sent only
	// after earlier changes, and only if this node still leads.
	to   *actor.PID
	then any
	// event, if set, is then told to those who listen.
	event *messages.WorkerEvent
	// lazy promises that another change follows at once, with which it should share a commit.
	lazy bool
}

type (
	// groupDone is the store's answer.
	groupDone struct{ err error }
	// commitFailed tells the LifecycleManager that memory may no longer match the store.
	commitFailed struct {
		deps *dependencies
		err  error
	}
)

// journal is the Journal: it turns the changes that arrive during one commit into the next. With
// one commit at a time, nothing is ever stored after something that was not.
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
		// The group stays, so nothing more is committed.
		ctx.Send(ctx.Parent(), commitFailed{j.deps, err})
		return
	}
	for _, c := range j.group {
		if c.event != nil {
			j.deps.listeners.tell(0, &messages.EventsResponse{Workers: []*messages.WorkerEvent{c.event}})
		}
		if c.then != nil {
			ctx.Send(c.to, c.then)
		}
	}
	clear(j.group)
	j.group = nil
	j.commit(ctx)
}
