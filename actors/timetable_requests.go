package actors

import (
	"bytes"
	"cmp"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/schedule"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// scheduleRequest is a request that changes the schedule that it names.
type scheduleRequest interface{ GetName() string }

// scheduleDefinition is a request to put a schedule that has been checked and encoded, on its caller's goroutine.
type scheduleDefinition struct {
	*messages.Schedule
	calendar           *schedule.Calendar
	spec               []byte
	features           []string
	summary, submitter string
	replace            bool
}

func (l *Leader) putScheduleCall(request *messages.PutScheduleRequest) (*call, error) {
	definition, calendar, err := schedule.Check(request.Schedule)
	if err != nil {
		return nil, err
	}
	if err := plan.CheckName(request.Submitter); err != nil {
		return nil, invalid("the submitter %v", err)
	}
	if err := schedule.CheckWorkflow(request.Workflow); err != nil {
		return nil, err
	}
	workflow := proto.CloneOf(cmp.Or(request.Workflow, &messages.Workflow{}))
	workflow.Name = cmp.Or(workflow.Name, definition.Name)
	// Whatever a submit would be refused for by itself is refused now, and not at each due time.
	trial, err := l.submitCall(&messages.SubmitRequest{Workflow: workflow})
	if err != nil {
		return nil, err
	}
	checked := trial.request.(*submission)
	return newCall(&scheduleDefinition{
		Schedule: definition, calendar: calendar, spec: checked.spec, features: append(checked.features, feature.Schedules),
		summary: schedule.Summary(workflow), submitter: request.Submitter, replace: request.Replace,
	}, "put schedule "+definition.Name), nil
}

func (t *timetable) accept(ctx actor.Context, c *call) {
	name := c.request.(scheduleRequest).GetName()
	entry := t.entries[name]
	if entry == nil {
		entry = &timetableEntry{name: name}
		t.entries[name] = entry
	}
	if entry.busy {
		entry.waiting = append(entry.waiting, c)
		return
	}
	t.serve(ctx, entry, c)
}

// serve decides a request. One that changes nothing goes through the Journal too, so that only a leader answers it.
func (t *timetable) serve(ctx actor.Context, entry *timetableEntry, c *call) {
	defer blamePanicOn(c)
	t.take(entry)
	done := scheduleCommitted{entry: entry, call: c}
	var writes records.Writes
	if !c.isFinished() {
		response, err := t.decide(entry, c, &writes)
		if err != nil {
			c.finish(nil, err)
		}
		// The caller may still be reading the response when the status next changes.
		done.response = proto.Clone(response)
	}
	ctx.Send(t.deps.journal, &change{writes: writes, to: ctx.Self(), then: done})
}

func (t *timetable) decide(entry *timetableEntry, c *call, writes *records.Writes) (proto.Message, error) {
	switch request := c.request.(type) {
	case *scheduleDefinition:
		return t.put(entry, request, writes)
	case *messages.PauseScheduleRequest:
		return t.setPaused(entry, !request.Undo, writes)
	}
	return t.remove(entry, writes), nil
}

func (t *timetable) put(entry *timetableEntry, given *scheduleDefinition, writes *records.Writes) (*messages.PutScheduleResponse, error) {
	existing := entry.status != nil
	switch {
	case !existing && len(t.entries) > messages.MaxSchedules:
		return nil, invalid("the cluster has reached the limit of %d schedules; remove one, or let one schedule's workflow do the work of many", messages.MaxSchedules)
	case !existing:
		entry.status = &messages.ScheduleStatus{}
	case proto.Equal(entry.status.Schedule, given.Schedule) && t.hasSpec(entry.name, given.spec):
		return &messages.PutScheduleResponse{Status: entry.status, Existing: true}, nil
	case !given.replace:
		return nil, errScheduleTaken(entry.status)
	}
	status := entry.status
	schedule.Define(status, given.Schedule, given.calendar, t.deps.Clock.Now())
	status.Summary = given.summary
	status.Submitter = given.submitter
	for _, name := range given.features {
		writes.Set(records.Feature(name), nil)
	}
	writes.Set(records.ScheduledSpec(entry.name), given.spec)
	writes.Put(records.Schedule(entry.name), status)
	return &messages.PutScheduleResponse{Status: status, Existing: existing, Replaced: existing}, nil
}

// hasSpec reports whether a schedule's stored workflow is this one.
func (t *timetable) hasSpec(name string, spec []byte) bool {
	return bytes.Equal(rareReads{t.deps}.Get(records.ScheduledSpec(name)), spec)
}

func errScheduleTaken(status *messages.ScheduleStatus) error {
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, "the schedule %q exists with another definition, from %s on %s: at %q in %s it runs %q",
		status.Schedule.Name, cmp.Or(status.Submitter, "a program"), status.DefinedAt.AsTime().Format(time.DateOnly),
		status.Schedule.Cron, status.Schedule.TimeZone, status.Summary)
}

func (t *timetable) setPaused(entry *timetableEntry, paused bool, writes *records.Writes) (*messages.PauseScheduleResponse, error) {
	status := entry.status
	switch {
	case status == nil:
		return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "no schedule is named %.130q", entry.name)
	case status.Paused == paused:
		return &messages.PauseScheduleResponse{Status: status}, nil
	case paused:
		schedule.Pause(status)
	default:
		calendar, err := schedule.Parse(status.Schedule.Cron, status.Schedule.TimeZone)
		if err != nil {
			return nil, err
		}
		schedule.Unpause(status, calendar, t.deps.Clock.Now())
	}
	writes.Put(records.Schedule(entry.name), status)
	return &messages.PauseScheduleResponse{Status: status}, nil
}

func (t *timetable) remove(entry *timetableEntry, writes *records.Writes) *messages.RemoveScheduleResponse {
	if entry.status == nil {
		return &messages.RemoveScheduleResponse{}
	}
	entry.status = nil
	writes.Delete(records.Schedule(entry.name))
	writes.Delete(records.ScheduledSpec(entry.name))
	return &messages.RemoveScheduleResponse{Removed: true}
}
