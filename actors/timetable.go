package actors

import (
	"cmp"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/schedule"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
)

const (
	// longestSleep bounds the Timetable's timer, which does not notice when the wall clock is set or the machine sleeps.
	// Where heartbeats are rarer than this, it wakes as often as they come.
	longestSleep = 10 * time.Second
	// maxRunsInFlight is how many runs may be on their way to the store, each with its workflow in memory.
	maxRunsInFlight = 32
)

type (
	// timetableTick only wakes the Timetable, which looks for what is due after every message.
	timetableTick struct{}
	// scheduleCommitted comes back from the Journal once a change of a schedule is committed.
	scheduleCommitted struct {
		entry *timetableEntry
		// call is nil unless a request made the change.
		call     *call
		response proto.Message
	}
)

// timetableEntry is a schedule as the Timetable holds it.
type timetableEntry struct {
	name string
	// status is nil if the schedule does not exist, as while its removal is being committed.
	status *messages.ScheduleStatus
	// busy says that a change is on its way to the store. The requests that come meanwhile are in waiting.
	busy    bool
	waiting []*call
}

// timetable is the Timetable. It keeps the schedules, answers the requests that change them, and hands Admission a
// workflow at each due time.
//
// A schedule has at most one change on its way to the store, so whatever is decided about it is decided from what is
// committed. Nothing else writes its records, except that Admission stores its status together with a run.
//
// So a crash loses both the run and the passing of its due time or neither, and a new leader needs only the stored next due
// time. Each run gets a copy of the workflow, so that it outlives a replacement. That is why a schedule cannot use an upload,
// which belongs to one workflow.
type timetable struct {
	deps *dependencies
	// prepare checks and compiles a submit.
	prepare func(*messages.SubmitRequest) (*call, error)
	entries map[string]*timetableEntry
	// queue holds the entries that have a next due time and are not busy, the earliest first.
	queue        *btree.BTreeG[*timetableEntry]
	runsInFlight int
	timer        seam.Timer
}

func newTimetable(deps *dependencies, prepare func(*messages.SubmitRequest) (*call, error)) *timetable {
	isEarlier := func(a, b *timetableEntry) bool {
		return cmp.Or(cmp.Compare(a.status.NextDueAt.Seconds, b.status.NextDueAt.Seconds), cmp.Compare(a.name, b.name)) < 0
	}
	queue := btree.NewBTreeGOptions(isEarlier, btree.Options{NoLocks: true})
	return &timetable{deps: deps, prepare: prepare, entries: map[string]*timetableEntry{}, queue: queue}
}

func (t *timetable) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		t.load()
	case *call:
		t.accept(ctx, message)
	case *scheduledRun:
		t.finishRun(ctx, message)
	case scheduleCommitted:
		t.finishChange(ctx, message)
	case *actor.Stopping, *actor.Stopped:
		t.timer.Cancel()
		return
	}
	t.startDue(ctx)
}

func (t *timetable) load() {
	t.deps.mustRead(func(view View) error {
		view.Scan(records.Schedules(), records.Schedules().End(), func(key, value []byte) bool {
			status, err := records.DecodeSchedule(key, value)
			if err != nil {
				t.deps.Logger.Error("pausing a schedule that cannot be read", "schedule", status.Schedule.Name, "error", err)
			}
			entry := &timetableEntry{name: status.Schedule.Name, status: status}
			t.entries[entry.name] = entry
			t.enqueue(entry)
			return true
		})
		return nil
	})
}

func (t *timetable) enqueue(entry *timetableEntry) {
	if entry.status.GetNextDueAt() != nil {
		t.queue.Set(entry)
	}
}

// take makes an entry busy. It must come before any change of its status, by which the queue is ordered.
func (t *timetable) take(entry *timetableEntry) {
	if entry.status.GetNextDueAt() != nil {
		t.queue.Delete(entry)
	}
	entry.busy = true
}

// release ends an entry's change, and goes on to the next request for it.
func (t *timetable) release(ctx actor.Context, entry *timetableEntry) {
	entry.busy = false
	switch {
	case len(entry.waiting) > 0:
		next := entry.waiting[0]
		entry.waiting = entry.waiting[1:]
		t.serve(ctx, entry, next)
	case entry.status == nil:
		delete(t.entries, entry.name)
	default:
		t.enqueue(entry)
	}
}

func (t *timetable) finishChange(ctx actor.Context, done scheduleCommitted) {
	if done.call != nil {
		done.call.finish(done.response, nil)
	}
	t.release(ctx, done.entry)
}

// startDue deals with the schedules that are due, and sets the timer for the next.
func (t *timetable) startDue(ctx actor.Context) {
	t.timer.Cancel()
	for t.runsInFlight < maxRunsInFlight {
		entry, found := t.queue.Min()
		if !found {
			return
		}
		now := t.deps.Clock.Now()
		if !schedule.IsDue(entry.status, now) {
			sleep := min(entry.status.NextDueAt.AsTime().Sub(now), max(longestSleep, t.deps.settings.interval))
			t.timer.Set(t.deps.Runtime, sleep, ctx.Self(), timetableTick{})
			return
		}
		t.take(entry)
		t.advance(ctx, entry, now)
	}
}

// advance takes a schedule past its due times, with a run or without.
func (t *timetable) advance(ctx actor.Context, entry *timetableEntry, now time.Time) {
	status := entry.status
	calendar, err := schedule.Parse(status.Schedule.Cron, status.Schedule.TimeZone)
	if err != nil {
		schedule.Halt(status, err)
		t.commitSkip(ctx, entry)
		return
	}
	if !schedule.Advance(status, calendar, now, t.isGoing(status.LastRun)) {
		t.commitSkip(ctx, entry)
		return
	}
	run := &scheduledRun{entry: entry, timetable: ctx.Self()}
	if err := contain(func() error { return t.prepareRun(run) }); err != nil {
		schedule.Refused(status, err)
		t.commitSkip(ctx, entry)
		return
	}
	t.runsInFlight++
	ctx.Send(ctx.Parent(), run)
}

// isGoing reports whether a run has yet to end. One that has been forgotten had ended.
func (t *timetable) isGoing(run *messages.ScheduledRun) bool {
	if run == nil {
		return false
	}
	status, err := records.StatusOf(rareReads{t.deps}, run.Workflow)
	return err == nil && status.EndedAt == nil
}

func (t *timetable) prepareRun(run *scheduledRun) error {
	entry := run.entry
	workflow, err := records.Get[messages.Workflow](rareReads{t.deps}, records.ScheduledSpec(entry.name))
	if err != nil {
		return err
	}
	// A run has no submitter, or it would become the "last" workflow of whoever added the schedule.
	run.call, err = t.prepare(&messages.SubmitRequest{Workflow: workflow, Key: schedule.Key(entry.name, entry.status.LastDueAt.AsTime())})
	if err != nil {
		return err
	}
	run.call.request.(*submission).run = run
	return nil
}

// finishRun takes a run back from Admission, which has either refused it or committed it with the schedule's status.
func (t *timetable) finishRun(ctx actor.Context, run *scheduledRun) {
	t.runsInFlight--
	if run.refusal == nil {
		t.release(ctx, run.entry)
		return
	}
	schedule.Refused(run.entry.status, run.refusal)
	t.commitSkip(ctx, run.entry)
}

func (t *timetable) commitSkip(ctx actor.Context, entry *timetableEntry) {
	skips := entry.status.Skips
	t.deps.Logger.Warn("a due time made no run", "schedule", entry.name, "reason", skips[len(skips)-1].Reason)
	skipped := &change{to: ctx.Self(), then: scheduleCommitted{entry: entry}}
	skipped.writes.Put(records.Schedule(entry.name), entry.status)
	ctx.Send(t.deps.journal, skipped)
}
