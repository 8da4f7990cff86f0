package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// parkDelay is how long a function waits before it is parked. Parking costs more than the messages: another job takes the
// room, perhaps for long. So a wait whose answer is there already should end first.
const parkDelay = 2 * time.Millisecond

type parkDue struct{ attempt uint64 }

// resumer is the [Execution] of an actors.Parker.
type resumer interface{ Resumed(number uint64) }

// waits is the state of a function that has waited for other jobs.
type waits struct {
	// open counts the waits that have begun and not ended, and lastEnded is the executor's number for the latest that has.
	open      int
	lastEnded uint64
	timer     seam.Timer
	// parkings counts the times that it has been parked.
	parkings uint64
	// parking is set while it is parked. A leader in this process may be reading it, so it is replaced and never changed.
	parking *wire.Parking
}

// parked is what a worker knows of all its parked tasks. Its heartbeats repeat their state, and the leader repeats a
// resume that has had no effect, so no single frame matters.
type parked struct {
	parkedCount int
	// leaderParks says that the leader of this session gives a parked task's room to others, so going on needs its consent.
	leaderParks bool
	// resumable holds the tasks that may go on as soon as the worker's own account has room, in order.
	resumable []*task
	// unsentParkings is for the next report.
	unsentParkings []*wire.Parking
}

// parkingNow gives nil unless the task is parked.
func (t *task) parkingNow() *wire.Parking {
	if t.waiter == nil {
		return nil
	}
	return t.waiter.parking
}

// noteWait takes in the executor's report that a wait has begun or ended.
func (w *Actor) noteWait(ctx actor.Context, t *task, call *wire.Parking) {
	execution, runs := t.execution.(resumer)
	if !runs {
		return
	}
	if t.waiter == nil {
		t.waiter = &waits{}
	}
	waiter := t.waiter
	if !call.WantsRoom {
		waiter.open++
		w.parkSoon(ctx, t)
		return
	}
	waiter.open--
	waiter.lastEnded = call.Number
	switch {
	case waiter.open > 0:
		// Taking the room back now would keep it from the jobs that the other goroutines still wait for.
		execution.Resumed(call.Number)
	case waiter.parking == nil:
		waiter.timer.Cancel()
		execution.Resumed(call.Number)
	case !waiter.parking.WantsRoom && !t.stopping:
		w.announceParking(t, true)
		if w.welcomed && !w.leaderParks {
			w.resumable = append(w.resumable, t)
		}
	}
}

// parkSoon plans to park a task that waits. A member of a gang keeps its room, since the gang's places are taken and given
// up together.
func (w *Actor) parkSoon(ctx actor.Context, t *task) {
	if waiter := t.waiter; waiter.open > 0 && waiter.parking == nil && !waiter.timer.IsSet() && t.Membership == nil {
		waiter.timer.Set(w.Runtime, parkDelay, ctx.Self(), parkDue{t.Attempt})
	}
}

// replanParking sets a task's timer again, after a panic in which its message may have been lost.
func (w *Actor) replanParking(ctx actor.Context, t *task) {
	if t.waiter != nil && t.execution != nil {
		t.waiter.timer.Cancel()
		w.parkSoon(ctx, t)
	}
}

func (w *Actor) park(ctx actor.Context, attempt uint64) {
	// The wait may have ended already.
	w.readInbox(ctx)
	t := w.byID.Get(attempt)
	if t == nil || t.execution == nil || t.waiter == nil {
		return
	}
	t.waiter.timer.Cancel()
	if t.waiter.open == 0 || t.waiter.parking != nil || t.stopping {
		return
	}
	if w.parkedCount >= messages.MaxParked {
		t.stop(messages.Outcome_OUTCOME_FAILED, fmt.Sprintf(
			"%d jobs already wait for their children on worker %q, which is the limit; split the work into fewer jobs", w.parkedCount, w.Info.Name))
		return
	}
	w.parkedCount++
	w.running--
	w.used.Park(t.Resources, 1)
	t.waiter.parkings++
	w.announceParking(t, false)
	// The jobs behind it cannot take over its slot, because the memory and GPUs stay with it.
	t.slot.parked = true
	for _, behind := range t.slot.queue {
		w.giveBack(behind)
	}
	w.startWaiting(ctx)
	w.reportSoon(ctx)
	w.leaveIfDone(ctx)
}

func (w *Actor) announceParking(t *task, wantsRoom bool) {
	t.waiter.parking = &wire.Parking{Attempt: t.Attempt, Number: t.waiter.parkings, WantsRoom: wantsRoom}
	if w.welcomed && w.leaderParks {
		w.unsentParkings = append(w.unsentParkings, t.waiter.parking)
		w.urgent = true
	}
}

// takeResume takes in the leader's consent for a task to go on. One for an earlier wait is void.
func (w *Actor) takeResume(resume *wire.Parking) {
	t := w.byID.Get(resume.GetAttempt())
	if t != nil && t.parkingNow().GetWantsRoom() && t.parkingNow().Number == resume.Number && !slices.Contains(w.resumable, t) {
		w.resumable = append(w.resumable, t)
	}
}

// resumeParked lets the tasks go on that may. One may have to wait even so, for an attempt that the leader has given up.
func (w *Actor) resumeParked(ctx actor.Context) {
	for ; len(w.resumable) > 0; w.resumable = dropFirst(w.resumable) {
		t := w.resumable[0]
		if t.parkingNow() == nil {
			continue
		}
		if !w.used.AdmitsAgain(w.Info, t.Resources) {
			return
		}
		w.unpark(t)
		t.execution.(resumer).Resumed(t.waiter.lastEnded)
		w.parkSoon(ctx, t)
	}
}

func (w *Actor) unpark(t *task) {
	w.parkedCount--
	w.running++
	w.used.Park(t.Resources, -1)
	t.slot.parked = false
	t.waiter.parking = nil
}

// endWaits counts a task that has ended as running, so that its room can be given back like any other's.
func (w *Actor) endWaits(t *task) {
	if t.waiter == nil {
		return
	}
	t.waiter.timer.Cancel()
	if t.waiter.parking != nil {
		w.unpark(t)
	}
}

// forgetResumes runs at the start of a session. The hello says that these tasks are parked, so a new leader may give
// their room away.
func (p *parked) forgetResumes() {
	p.resumable = nil
	p.unsentParkings = nil
}

// reportParked runs at the welcome. A hello is sent again until then, and the leader reads only the first.
func (w *Actor) reportParked() {
	if w.parkedCount == 0 {
		return
	}
	for _, t := range w.byID.Values() {
		switch parking := t.parkingNow(); {
		case parking == nil:
		case w.leaderParks:
			w.unsentParkings = append(w.unsentParkings, parking)
		case parking.WantsRoom:
			w.resumable = append(w.resumable, t)
		}
	}
}
