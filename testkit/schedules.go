package testkit

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// This file checks the promises about schedules. It reads no cron expression, and so holds whatever the due times are.

// scheduleFacts is what is known of the schedules, by their names.
type scheduleFacts struct {
	statuses map[string]*messages.ScheduleStatus
	// latestRuns holds the last workflow that was made under each name, and made those of all due times. Both outlast a
	// schedule's removal.
	latestRuns map[string]int64
	made       map[dueTime]int64
}

type dueTime struct {
	schedule string
	unix     int64
}

func newScheduleFacts() scheduleFacts {
	return scheduleFacts{statuses: map[string]*messages.ScheduleStatus{}, latestRuns: map[string]int64{}, made: map[dueTime]int64{}}
}

// schedulesCommitted checks a commit whose workflows have been noted.
func (c *promises) schedulesCommitted(batch *wire.Batch) {
	for _, write := range batch.Writes {
		if write.Key[0] == 'q' {
			c.scheduleCommitted(string(write.Key[1:]), write)
		}
		if write.Key[0] == 'v' && !write.Delete {
			c.checkScheduledFiles(string(write.Key[1:]), write)
		}
	}
	for _, write := range batch.Writes {
		if write.Key[0] != 'd' || write.Delete {
			continue
		}
		if status := c.workflow(write.Key).status; status.GetSchedule() != "" {
			c.scheduledRunCommitted(status)
		}
	}
}

func (c *promises) scheduleCommitted(name string, write *wire.Write) {
	facts, sim := &c.schedules, c.pool.sim
	if write.Delete {
		delete(facts.statuses, name)
		return
	}
	was, status := facts.statuses[name], decode[messages.ScheduleStatus](c, write)
	facts.statuses[name] = status
	if c.pool.data.Get([]byte(feature.KeyPrefix+feature.Schedules)) == nil {
		c.broken("a schedule is stored, and the store does not say so")
	}
	if status.LastDueAt.GetSeconds() < was.GetLastDueAt().GetSeconds() {
		c.broken("the last due time of schedule %q has gone back", name)
	}
	if was != nil && status.LastDueAt.GetSeconds() > was.LastDueAt.GetSeconds() && !accountsForLastDue(status) {
		c.broken("the last due time of schedule %q has neither a run nor a reason for having none", name)
	}
	if run := status.LastRun; run != nil && c.workflows[run.Workflow] == nil {
		c.broken("schedule %q counts workflow %d as run, which is not stored", name, run.Workflow)
	}
	if next := status.NextDueAt; next != nil {
		// A test that waits for the next run is not stuck, however far off that is.
		sim.horizon = max(sim.horizon, idleHorizon+next.AsTime().Sub(sim.Now()))
	}
}

func accountsForLastDue(status *messages.ScheduleStatus) bool {
	due := status.LastDueAt.GetSeconds()
	isSkipped := func(skip *messages.ScheduleSkip) bool { return skip.LastDueAt.GetSeconds() == due }
	return status.LastRun.GetDueAt().GetSeconds() == due || slices.ContainsFunc(status.Skips, isSkipped)
}

// checkSchedulesCatchUp demands of a healed pool that it deals with the due times that have come.
func (p *Pool) checkSchedulesCatchUp() {
	statuses, now := p.promises.schedules.statuses, p.sim.Now()
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		caughtUp := func() bool {
			next := statuses[name].GetNextDueAt()
			return next == nil || next.AsTime().After(now)
		}
		if !caughtUp() && !p.sim.awaitFor(max(time.Minute, 2*p.sim.routine), caughtUp) {
			p.sim.Fatalf("a promise is broken: schedule %q is long past its next due time, and nothing has become of that", name)
		}
	}
}

func (c *promises) scheduledRunCommitted(run *messages.WorkflowStatus) {
	facts, name := &c.schedules, run.Schedule
	due, status := dueTime{name, run.DueAt.GetSeconds()}, facts.statuses[name]
	earlier, before := facts.made[due], c.workflows[facts.latestRuns[name]]
	facts.made[due] = run.Id
	facts.latestRuns[name] = run.Id
	switch when := run.DueAt.AsTime().Format(time.RFC3339); {
	case earlier != 0:
		c.broken("the due time %s of schedule %q made workflow %d, and now workflow %d too", when, name, earlier, run.Id)
	case status.GetLastRun().GetWorkflow() != run.Id || status.LastDueAt.GetSeconds() != due.unix:
		c.broken("workflow %d was stored without the last due time of schedule %q", run.Id, name)
	case status.Paused:
		c.broken("schedule %q made workflow %d while it was paused", name, run.Id)
	case status.Runs > 1 && !status.Schedule.AllowOverlap && before.status.EndedAt == nil && !c.mayBeRetried(before.status.Id):
		c.broken("schedule %q made workflow %d while workflow %d was still going", name, run.Id, before.status.Id)
	}
}

// checkDue checks that a job which really starts is not ahead of its workflow's due time.
func (c *promises) checkDue(workflow int64) {
	status := c.workflows[workflow].status
	if status.DueAt != nil && c.pool.sim.Now().Before(status.DueAt.AsTime()) {
		c.broken("a job of workflow %d has started before its due time", workflow)
	}
}
