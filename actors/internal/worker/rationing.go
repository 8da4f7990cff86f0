package worker

import (
	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"
)

// rationer is a [Machine] whose machine may be unable to start as many jobs as the worker has slots. It reports an
// attempt that it could not start for that reason as unstarted, which costs the job nothing.
type rationer interface {
	// Slots is how many jobs it can run at once for now. It may be zero.
	Slots() int
}

// rationing records what a worker has told the leader about its executor running short of room for jobs.
type rationing struct {
	// rationed says that the slots have changed, so the leader may have sent more than now fits.
	rationed bool
	// full says that not even one job can start. A worker cannot report zero slots, so it stops accepting work
	// instead.
	full bool
}

// followRation tells the leader when the executor's number of slots has changed. It does so with a new hello, which
// a leader of any release takes as the worker's new size.
func (w *Actor) followRation(ctx actor.Context) {
	executor, rations := w.Machine.(rationer)
	if !rations {
		return
	}
	slots, wasFull := int32(executor.Slots()), w.full
	w.full = slots == 0
	slots = max(slots, 1)
	switch {
	case slots != w.Info.Slots:
		// Change a copy, because a leader in this process may still be reading the Info that was sent.
		w.Info = proto.CloneOf(w.Info)
		w.Info.Slots = slots
		w.rationed = true
		if w.peer != nil {
			w.sayHello(ctx)
		}
	case w.full != wasFull:
		w.sendHeartbeat(ctx, false)
	}
}

// overRation reports whether a waiting task should go back to the leader, where another worker may take it.
func (w *Actor) overRation(t *task) bool {
	// A job that was sent ahead is meant to wait for a slot, and is given back anyway once its startBy has passed.
	return w.full || w.rationed && t.startBy.IsZero() && w.running >= int(w.Info.Slots)
}
