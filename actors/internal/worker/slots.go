package worker

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/idmap"
	"github.com/muster/muster/actors/internal/seam"
)

// aheadLife is how long a job that was sent ahead may wait for its slot before it is given back. By then the job in the
// slot has proved to be a long one, and a recall or a cancellation from the leader may have been lost.
const aheadLife = time.Second

type aheadDue struct{}

// slot runs its tasks one after another, in the order in which they came.
type slot struct {
	id   uint64
	busy bool
	// parked says that the task which keeps it busy is parked.
	parked bool
	// queue holds the tasks that have not started. One that was given back stays in it until it is first, so waiting
	// counts the others.
	queue   []*task
	waiting int
	// unreported counts the tasks that have ended here since one was last reported.
	unreported int
	// room is where queue starts, because most slots only ever have one task.
	room [1]*task
}

// needsReport says whether the leader should hear at once of a success that took this long, so that it can refill the
// slot before that runs dry. Otherwise the result waits for others to share its report.
func (s *slot) needsReport(took time.Duration) bool {
	const (
		fewWaiting = 8
		// A report that would gain less than this on the slot's last result is not worth a frame.
		worthwhileLead = 200 * time.Microsecond
	)
	if s.waiting == 0 {
		return true
	}
	halfEmpty := s.unreported >= s.waiting
	// A result is held for reportDelay at most, so a few jobs that outlast that are not few.
	nearlyDry := s.waiting < fewWaiting && time.Duration(s.waiting)*took < reportDelay
	return (halfEmpty || nearlyDry) && took >= worthwhileLead/time.Duration(s.waiting)
}

// lineup orders the tasks that wait, so that the cost of starting one does not grow with their number.
type lineup struct {
	slots idmap.Map[slot]
	// idle holds the slots that are not busy, and running counts those that are busy and not parked.
	idle    []*slot
	running int
	// ahead holds the tasks that were sent ahead, in the order of their startBy. One that no longer waits stays in it
	// until it is first.
	ahead      []*task
	aheadTimer seam.Timer
}

func (l *lineup) lineUp(t *task) {
	s := l.slots.Get(t.Slot)
	if s == nil {
		s = &slot{id: t.Slot}
		s.queue = s.room[:0]
		l.slots.Put(s.id, s)
		l.idle = append(l.idle, s)
	}
	t.slot = s
	s.queue = append(s.queue, t)
	s.waiting++
	if !t.startBy.IsZero() {
		l.ahead = append(l.ahead, t)
	}
}

func (l *lineup) vacate(s *slot) {
	s.busy = false
	s.unreported++
	l.running--
	l.idle = append(l.idle, s)
}

// dropFirst removes the first task of a queue, and lets it be collected.
func dropFirst(queue []*task) []*task {
	queue[0] = nil
	return queue[1:]
}

// startWaiting starts each waiting task for which there is room. It starts nothing while the worker is cut off from the
// leader, because the job may have been cancelled or given to another worker.
func (w *Actor) startWaiting(ctx actor.Context) {
	w.resumeParked(ctx)
	now := w.Clock.Now()
	w.expireAhead(now)
	w.idle = slices.DeleteFunc(w.idle, func(s *slot) bool {
		w.startNext(ctx, s, now)
		unused := !s.busy && s.waiting == 0
		if unused {
			w.slots.Delete(s.id)
		}
		return s.busy || unused
	})
	w.expireAhead(now)
	if len(w.ahead) > 0 && !w.aheadTimer.IsSet() {
		w.aheadTimer.Set(w.Runtime, w.ahead[0].startBy.Sub(now), ctx.Self(), aheadDue{})
	}
	w.tendPrograms(ctx)
}

// startNext starts the first task that waits in an idle slot, if it may start now.
func (w *Actor) startNext(ctx actor.Context, s *slot, now time.Time) {
	for len(s.queue) > 0 && (!s.queue[0].waits() || w.overRation(s.queue[0]) || !w.takesJobs()) {
		w.giveBack(s.queue[0])
		s.queue = dropFirst(s.queue)
	}
	if s.busy || len(s.queue) == 0 {
		return
	}
	t := s.queue[0]
	lacksLease := t.LeaseNanos > 0 && !t.lease.After(now)
	if !w.welcomed || lacksLease || !w.used.Admits(w.Info, t.Resources) || !w.findProcess(t) {
		return
	}
	s.queue = dropFirst(s.queue)
	s.waiting--
	s.busy = true
	w.running++
	w.used.Add(t.Resources, 1)
	t.started = now
	w.fitIntoLimit(ctx, t)
	t.execution = w.Start(w.withEnvironment(t), t.lease, w.reporter(ctx, t))
	w.watchTimeout(ctx, t)
	// The start of a job that must first fetch its inputs is left for a heartbeat to tell.
	if t.ReportStart && t.fetching() == nil {
		w.started = append(w.started, t.Attempt)
		w.urgent = true
	}
}

// expireAhead gives back the jobs that were sent ahead and have waited too long, or all of them if nothing can start.
func (w *Actor) expireAhead(now time.Time) {
	for len(w.ahead) > 0 && (!w.ahead[0].waits() || w.full || !now.Before(w.ahead[0].startBy)) {
		w.giveBack(w.ahead[0])
		w.ahead = dropFirst(w.ahead)
	}
}

// giveBackAhead gives back the waiting jobs that were sent ahead. It runs at the start of a session, because any recall
// or cancellation of them that was sent in the previous session may have been lost.
func (w *Actor) giveBackAhead() {
	for _, t := range w.ahead {
		w.giveBack(t)
	}
	w.ahead = nil
}
