package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/delay"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// A dormant workflow waits for its start time in the store alone. Admission wakes it, which makes it live and gives it its
// actors, when that time has come. It does so sooner if the workflow is cancelled or another is submitted after it, so that
// no other actor ever has to deal with a dormant workflow. One that has been woken never becomes dormant again.

const (
	// portionBytes ends a portion early, since Admission compiles each workflow that it wakes while requests wait.
	portionBytes = 1 << 20
	// searchEffort is how many due workflows one search finds before requests get a turn.
	searchEffort = 1 << 15
)

// dormancy is all that Admission keeps in memory about the dormant workflows.
type dormancy struct {
	alarm alarm
	pace  delay.Pace
	// next is where the search for those that are due goes on. Starting from the first key would walk over all that has been
	// deleted since the store last flushed.
	next records.Dormant
	// backlog holds what the searches have found. That may have been woken out of turn since, or been found twice.
	backlog delay.Backlog
	// waking holds the workflows that have been woken, and that the store may still show as dormant.
	waking map[int64]bool
	// portionUncommitted keeps a backlog from taking more than one portion of any commit.
	portionUncommitted bool
}

// wakesCommitted comes back from the Journal once the waking of these workflows is committed.
type wakesCommitted struct {
	ids       []int64
	isPortion bool
}

func (a *admission) checkStart(spec *messages.Workflow) error {
	if spec.StartIn == nil && spec.StartAt == nil {
		return nil
	}
	return delay.Check(spec, a.deps.Clock.Now())
}

// makeDormant leaves a new workflow to the store.
func (a *admission) makeDormant(in *intake, s *admittedSubmit, status *messages.WorkflowStatus) {
	s.dormant = &records.Dormant{ID: status.Id, Start: status.StartsAt.AsTime(), Jobs: status.Counts.Waiting, Line: delay.LineOf(s.plan.Spec)}
	in.writes.PutDormant(*s.dormant)
	a.countDormant(1, s.dormant.Jobs)
}

func (a *admission) countDormant(workflows, jobs int64) {
	a.catalog.cluster.DormantWorkflows += workflows
	a.catalog.cluster.DormantJobs += jobs
	a.deps.tally.AddDormant(workflows, jobs)
}

// awaitDormant is called once the submit of a dormant workflow is committed, as no search could find it sooner.
func (a *admission) awaitDormant(ctx actor.Context, d records.Dormant) {
	if d.Before(a.dormancy.next) {
		a.dormancy.next = d
	}
	if !a.dormancy.alarm.ringsBy(d.Start) {
		a.dormancy.alarm.set(a.deps.Runtime, ctx.Self(), d.Start)
	}
}

// wakeDue wakes a portion of the workflows that are due, if the pace allows, and sets the alarm for the next.
func (a *admission) wakeDue(ctx actor.Context) {
	state := &a.dormancy
	if state.portionUncommitted {
		return
	}
	if a.catalog.cluster.DormantWorkflows == 0 {
		state.alarm.cancel()
		state.backlog = delay.Backlog{}
		return
	}
	now := a.deps.Clock.Now()
	wait := state.pace.Wait(now)
	in := &intake{}
	var alarmAt time.Time
	a.deps.mustRead(func(view View) error {
		alarmAt = state.searchDue(view, now)
		if wait == 0 {
			a.wakePortion(view, in, now)
		}
		return nil
	})
	if turn := now.Add(wait); wait > 0 && !state.backlog.IsEmpty() && (alarmAt.IsZero() || turn.Before(alarmAt)) {
		alarmAt = turn
	}
	if alarmAt.IsZero() {
		state.alarm.cancel()
	} else {
		state.alarm.set(a.deps.Runtime, ctx.Self(), alarmAt)
	}
	if len(in.woken) > 0 {
		state.portionUncommitted = true
		a.commitWakes(ctx, in, true)
	}
}

// searchDue adds the workflows that have become due to the backlog. It gives the time for the next search, or zero if there
// is nothing more to find.
func (state *dormancy) searchDue(view View, now time.Time) (again time.Time) {
	found := 0
	records.EachDormant(view, state.next, func(d records.Dormant) bool {
		state.next = d
		switch {
		case d.Start.After(now):
			again = d.Start
		case found == searchEffort:
			again = now
		default:
			state.backlog.Add(d.Line, d.ID)
			state.next.ID++
			found++
		}
		return again.IsZero()
	})
	return again
}

func (a *admission) wakePortion(view View, in *intake, now time.Time) {
	state := &a.dormancy
	for bytes := 0; !state.backlog.IsEmpty() && len(in.woken) < delay.Portion && bytes < portionBytes; {
		d, dormant := a.findDormant(view, state.backlog.Take())
		if !dormant {
			continue
		}
		bytes += len(view.Get(records.Spec(d.ID)))
		if a.wake(view, in, d) {
			state.pace.Woke(d.ID, now)
		}
	}
}

// wake reports false for a workflow that cannot be read, which it fails.
func (a *admission) wake(view View, in *intake, d records.Dormant) (live bool) {
	if a.dormancy.waking == nil {
		a.dormancy.waking = map[int64]bool{}
	}
	a.dormancy.waking[d.ID] = true
	a.countDormant(-1, -d.Jobs)
	in.woken = append(in.woken, d.ID)
	in.writes.Wake(d)
	var w *progress.Workflow
	err := contain(func() (err error) {
		w, err = progress.Load(view, d.ID)
		return err
	})
	if err != nil {
		in.writes = append(in.writes, failUnreadable(a.deps.Runtime, view, d.ID, err)...)
		return false
	}
	w.RaiseVersion(versionFloor(a.catalog.cluster, d.ID))
	a.catalog.addLive(w)
	in.spawns = append(in.spawns, workflowSpawn{progress: w})
	return true
}

func (a *admission) commitWakes(ctx actor.Context, in *intake, isPortion bool) {
	in.writes.Put(records.Cluster(), a.catalog.cluster)
	ctx.Send(a.deps.journal, &change{writes: in.writes, to: ctx.Self(), then: wakesCommitted{in.woken, isPortion}})
	ctx.Send(ctx.Parent(), in.spawns)
}

func (a *admission) finishWakes(ctx actor.Context, done wakesCommitted) {
	for _, id := range done.ids {
		delete(a.dormancy.waking, id)
		if !a.catalog.isLive(id) {
			// It could not be read, so no Workflow has told its watchers of its end.
			a.deps.watchers.Changed(id, true)
		}
	}
	if done.isPortion {
		a.dormancy.portionUncommitted = false
		a.wakeDue(ctx)
	}
}

func (a *admission) findDormant(view View, id int64) (records.Dormant, bool) {
	if a.catalog.cluster.DormantWorkflows == 0 || a.dormancy.waking[id] {
		return records.Dormant{}, false
	}
	return records.DormantOf(view, id)
}

// wakeUpstream wakes the dormant workflows that a new one is after, so that it hears of their end.
func (a *admission) wakeUpstream(in *intake, upstream []int64) {
	for _, id := range upstream {
		view := rareReads{a.deps}
		if d, dormant := a.findDormant(view, id); dormant {
			a.wake(view, in, d)
		}
	}
}

// serveDormant deals with a request about a dormant workflow, and reports false for any other.
func (a *admission) serveDormant(ctx actor.Context, view View, c *call) bool {
	d, dormant := a.findDormant(view, c.workflow)
	if !dormant {
		return false
	}
	if _, isRetry := c.request.(*messages.RetryRequest); isRetry {
		// Nothing of it has run, so there is nothing to revive.
		status, err := records.StatusOf(view, d.ID)
		c.finish(&messages.RetryResponse{Status: status}, err)
		return true
	}
	in := &intake{}
	a.wake(view, in, d)
	a.commitWakes(ctx, in, false)
	ctx.Send(ctx.Parent(), c)
	return true
}
