package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/schedule"
	"github.com/muster/muster/messages"
)

// scheduledRun is the submit for a due time. It goes from the Timetable through the LifecycleManager to Admission, and
// comes back once it is committed or refused. Whoever has it also has the entry's status, which is past the due time.
type scheduledRun struct {
	entry     *timetableEntry
	timetable *actor.PID
	call      *call
	// Once Admission has decided, either made or refusal is set.
	made    bool
	refusal error
}

// routeRun holds a run to the same rule as a request: one that keeps causing panics is refused.
func (m *lifecycleManager) routeRun(ctx actor.Context, run *scheduledRun) {
	run.refusal = m.refusalOf(run.call)
	if run.refusal != nil {
		ctx.Send(run.timetable, run)
		return
	}
	ctx.Send(m.registry.admission, run)
}

func (a *admission) submitRun(ctx actor.Context, run *scheduledRun) {
	key := run.call.request.(*submission).key
	if id, _ := a.catalog.keyed(rareReads{a.deps}, key); id != 0 {
		// A schedule that is removed and added again has lost its last due time, and the clock may have gone back.
		run.refusal = messages.Refuse(messages.Refusal_CODE_CONFLICT, "workflow %d already stands for this due time", id)
		ctx.Send(run.timetable, run)
		return
	}
	a.submit(ctx, submits{run.call})
	if !run.made {
		run.refusal = run.call.err
	}
	ctx.Send(a.deps.journal, &change{to: run.timetable, then: run})
}

// stamp marks a new workflow as the run, and adds the schedule's status to the writes that make the workflow. That both
// are one change is why no due time is doubled or lost.
func (run *scheduledRun) stamp(workflow *messages.WorkflowStatus, writes *records.Writes) {
	entry := run.entry
	workflow.Schedule = entry.name
	workflow.ScheduledBy = entry.status.Submitter
	workflow.DueAt = entry.status.LastDueAt
	schedule.Ran(entry.status, workflow.Id)
	writes.Put(records.Schedule(entry.name), entry.status)
	run.made = true
}
