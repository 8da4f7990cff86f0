package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// latchLimit is how long a commit may wait for a Latch. The Journal looks only this often, so the wait may last up to
// twice as long.
const latchLimit = 10 * time.Millisecond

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
	// latch, if set, keeps the commit back for the changes that this one leads to.
	latch *commit.Latch
	// releases, if set, is the Latch that was waiting for this change.
	releases *commit.Latch
}

type (
	// groupDone carries the store's answer to the commit in progress.
	groupDone struct{ err error }
	// commitFailed tells the LifecycleManager that memory may no longer match the store.
	commitFailed struct {
		deps *dependencies
		err  error
	}
	// latchOverdue arrives latchLimit after the commit with this number was found waiting for a Latch.
	latchOverdue struct{ number uint64 }
)

// journal is the Journal. It collects the changes that arrive during one commit and writes them as the
// next. Only one commit is in progress at a time, so a change is never stored after an earlier one has
// failed.
//
// It runs on its senders' goroutines, one at a time, which saves waking a goroutine three times for each commit.
type journal struct {
	deps    *dependencies
	waiting commit.Queue[*change]
	// group holds the changes of the commit in progress.
	group []*change
	// next is the number of the commit that will start next.
	next uint64
	// overdue is left running when a Latch is released in time, which is cheaper than setting it for each commit.
	overdue seam.Timer
}

func (j *journal) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *change:
		j.add(ctx, message)
	case groupDone:
		j.finish(ctx, message.err)
	case latchOverdue:
		j.limitWait(ctx, message.number)
	case *actor.Stopped:
		j.overdue.Cancel()
	}
}

func (j *journal) add(ctx actor.Context, c *change) {
	if len(c.writes) > 0 || c.then != nil {
		j.waiting.Add(c, c.writes.Size(), c.latch)
	}
	c.releases.Release()
	j.commit(ctx)
}

// limitWait keeps an actor that is slow to release a Latch, or never does, from holding up everybody's commits.
func (j *journal) limitWait(ctx actor.Context, overdue uint64) {
	j.overdue.Cancel()
	if overdue == j.next {
		j.waiting.StopWaiting()
	}
	j.commit(ctx)
}

func (j *journal) commit(ctx actor.Context) {
	if j.group != nil {
		return
	}
	j.group = j.waiting.Next()
	if j.waiting.Latched() && !j.overdue.IsSet() {
		j.overdue.Set(j.deps.Runtime, latchLimit, ctx.Self(), latchOverdue{j.next})
	}
	if j.group == nil {
		return
	}
	j.next++
	batch := &wire.Batch{Epoch: j.deps.epoch, Term: j.deps.Term, Writes: writesOf(j.group)}
	root, self := ctx.ActorSystem().Root, ctx.Self()
	j.deps.Store.Commit(batch, func(err error) { root.Send(self, groupDone{err}) })
}

func writesOf(group []*change) records.Writes {
	count := 0
	for _, c := range group {
		count += len(c.writes)
	}
	writes := make(records.Writes, 0, count)
	for _, c := range group {
		writes = append(writes, c.writes...)
	}
	if len(group) > 1 {
		writes.DropSuperseded()
	}
	return writes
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
	j.group = nil
	j.commit(ctx)
}
