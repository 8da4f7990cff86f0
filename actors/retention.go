package actors

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
)

const (
	// One sweep forgets at most sweepWorkflows and deletes about sweepKeys, so that it is a small
	// commit. The next comes sweepPause after that commit.
	sweepWorkflows = 128
	sweepKeys      = 2048
	sweepPause     = 10 * time.Millisecond
	// uploadLife is how long an upload that no workflow has claimed outlives its last piece.
	uploadLife = 24 * time.Hour
	// lostLife is the shortest time for which a workflow id that a restore lost is reported as unknown, not as
	// forgotten, so that clients submit the workflow again.
	lostLife = 24 * time.Hour
)

type (
	// retentionTick comes at a steady pace, and sweepDue soon after a removal, which may have left more to delete.
	retentionTick struct{}
	sweepDue      struct{}
	// workerAbsent says until when a worker that is offline is remembered. With no time, it says that the worker is no
	// longer offline, or no longer known.
	workerAbsent struct {
		name  string
		slave *actor.PID
		until time.Time
	}
	// removed comes back from the Journal once a removal is committed.
	removed struct {
		// call is the request to forget a workflow, or nil for a sweep.
		call      *call
		workflows int64
	}
)

// retention is Retention. It forgets workflows, on request or when they expire, and removes old uploads and workers.
// The work that remains can all be found in the store, so the next leader carries on with it.
//
// It works in turns. In each it borrows the catalog, answers one request or sweeps once, and gives the catalog back.
type retention struct {
	deps      *dependencies
	admission *actor.PID
	wall      *wallClock
	sweeper   records.Sweeper

	// forgets and sweepWanted are the work that waits for a turn.
	forgets     []*call
	sweepWanted bool
	// inTurn is set from asking for the catalog until the turn's writes are committed.
	inTurn bool
	// catalog is nil unless it is borrowed.
	catalog *catalog

	absent      map[string]workerAbsent
	tick, pause seam.Timer
}

func (r *retention) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		r.observeTime(ctx)
	case *actor.Stopped:
		r.tick.Cancel()
		r.pause.Cancel()
	case retentionTick:
		r.observeTime(ctx)
		r.expireWorkers(ctx)
		r.sweepWanted = true
	case sweepDue:
		r.sweepWanted = true
	case *call:
		r.forgets = append(r.forgets, message)
	case workerAbsent:
		r.noteAbsence(message)
	case *catalog:
		r.takeTurn(ctx, message)
	case removed:
		r.finishRemoval(ctx, message)
	}
	if !r.inTurn && (r.sweepWanted || len(r.forgets) > 0) {
		r.inTurn = true
		ctx.Send(r.admission, borrowCatalog{ctx.Self()})
	}
}

func (r *retention) observeTime(ctx actor.Context) {
	r.wall.observe(r.deps.Clock.Now(), max(r.deps.settings.keep, longestOwnKeep))
	r.tick.Set(r.deps.Runtime, r.deps.settings.interval/2, ctx.Self(), retentionTick{})
}

func (r *retention) takeTurn(ctx actor.Context, borrowed *catalog) {
	r.catalog = borrowed
	var writes records.Writes
	var done removed
	r.deps.mustRead(func(view View) error {
		if r.sweepWanted {
			r.sweepWanted = false
			writes, done = r.sweep(ctx, view)
			return nil
		}
		c := r.forgets[0]
		r.forgets = r.forgets[1:]
		writes, done = r.forget(ctx, view, c), removed{call: c, workflows: 1}
		return nil
	})
	if len(writes) == 0 {
		r.endTurn(ctx)
		return
	}
	ctx.Send(r.deps.journal, &change{writes: writes, to: ctx.Self(), then: done})
}

func (r *retention) finishRemoval(ctx actor.Context, done removed) {
	r.deps.tally.Forgot(done.workflows)
	if r.catalog != nil {
		clear(r.catalog.rules)
	}
	if done.call != nil {
		done.call.finish(&messages.ForgetResponse{}, nil)
	}
	r.pause.Set(r.deps.Runtime, sweepPause, ctx.Self(), sweepDue{})
	r.endTurn(ctx)
}

func (r *retention) endTurn(ctx actor.Context) {
	r.returnCatalog(ctx)
	r.inTurn = false
}

func (r *retention) returnCatalog(ctx actor.Context) {
	if r.catalog != nil {
		ctx.Send(r.admission, r.catalog)
		r.catalog = nil
	}
}

// forget gives the writes that forget a workflow. If there are none, it has answered the request or passed it on.
func (r *retention) forget(ctx actor.Context, view View, c *call) (writes records.Writes) {
	defer blamePanicOn(c)
	if c.isFinished() {
		return nil
	}
	if r.catalog.isLive(c.workflow) {
		ctx.Send(ctx.Parent(), c)
		return nil
	}
	status, err := records.StatusOf(view, c.workflow)
	switch {
	case messages.CodeOf(err) == messages.Refusal_CODE_FORGOTTEN:
		c.finish(&messages.ForgetResponse{}, nil)
	case err != nil:
		c.finish(nil, err)
	case status.EndedAt == nil && view.Get(records.DormantKey(status.Id)) != nil:
		refuseForget(c, status.Id)
	case status.EndedAt == nil:
		c.finish(nil, errGivenUp(status.Id))
	case r.catalog.isFollowed(status.Id):
		ctx.Send(ctx.Parent(), forFollower{r.catalog.lastFollower(status.Id), c})
	default:
		if keeper := family.Keeper(view, status, r.catalog.isLive); keeper != 0 {
			c.finish(nil, errKept(status.Id, keeper))
			return nil
		}
		r.remove(view, status, &writes)
	}
	return writes
}

func (r *retention) remove(view View, status *messages.WorkflowStatus, writes *records.Writes) {
	if r.catalog.keys[status.Key] != nil {
		// An update has taken the key over, which the view may not show yet.
		status.Key = ""
	}
	r.catalog.removeRules(view, writes, status.Id)
	writes.Forget(view, status)
}

// sweep gives the writes that remove expired workflows and uploads, and some of what earlier removals left behind.
func (r *retention) sweep(ctx actor.Context, view View) (writes records.Writes, done removed) {
	keep := r.deps.settings.keep
	if keep > 0 {
		done.workflows = r.expireWorkflows(view, r.wall.ago(keep), &writes)
	}
	done.workflows += r.expireByOwnKeep(view, &writes)
	writes.ReleaseHeld(view, r.catalog.isLive, sweepWorkflows)
	r.expireUploads(view, r.wall.ago(uploadLife), &writes)
	if keep > 0 && forgetLost(r.catalog.cluster, r.wall.ago(max(keep, lostLife))) {
		writes.Put(records.Cluster(), r.catalog.cluster)
	}
	if len(writes) == 0 {
		// No request is decided from what was left behind, so Admission need not wait while that is deleted.
		r.returnCatalog(ctx)
	}
	return append(writes, r.sweeper.Step(view, sweepKeys)...), done
}

func (r *retention) expireWorkflows(view View, endedBefore time.Time, writes *records.Writes) (expired int64) {
	view.Scan(records.AllEnded(), records.Ended(endedBefore, 0), func(key, _ []byte) bool {
		if r.expire(view, key, writes) {
			expired++
		}
		return hasRoom(expired, *writes)
	})
	return expired
}

// hasRoom reports whether a sweep may go on. Putting children aside takes writes too, though it forgets nothing.
func hasRoom(expired int64, writes records.Writes) bool {
	return expired < sweepWorkflows && len(writes) < 2*sweepKeys
}

// expire forgets the workflow that is listed as ended under a key, unless it is still needed, and reports whether it did.
func (r *retention) expire(view View, key []byte, writes *records.Writes) bool {
	id := records.LastID(key)
	// A workflow that is being retried is live before the store shows that it runs again.
	if r.catalog.isLive(id) || r.catalog.isFollowed(id) {
		return false
	}
	status, err := records.StatusOf(view, id)
	if err != nil {
		r.deps.Logger.Error("a workflow that has expired cannot be read, and stays", "workflow", id, "error", err)
	}
	if status.GetEndedAt() == nil || !slices.Equal(records.EndedKey(status), key) {
		writes.Delete(slices.Clone(key))
		return false
	}
	if keeper := family.Keeper(view, status, r.catalog.isLive); keeper != 0 {
		writes.Hold(status, keeper)
		return false
	}
	r.remove(view, status, writes)
	return true
}

func (r *retention) expireUploads(view View, touchedBefore time.Time, writes *records.Writes) {
	for _, id := range records.UploadsOf(view, records.Nobody) {
		// A damaged record has no time, so it counts as expired and is discarded too.
		record, _ := r.catalog.upload(view, id)
		if len(*writes) < sweepKeys && record.GetWorkflow() == records.Nobody && record.GetTouchedAt().AsTime().Before(touchedBefore) {
			writes.DiscardUpload(records.Nobody, id)
		}
	}
}

func (r *retention) noteAbsence(worker workerAbsent) {
	if worker.until.IsZero() {
		delete(r.absent, worker.name)
	} else {
		r.absent[worker.name] = worker
	}
}

func (r *retention) expireWorkers(ctx actor.Context) {
	var names []string
	now := r.deps.Clock.Now()
	for name, worker := range r.absent {
		if !now.Before(worker.until) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		ctx.Send(r.absent[name].slave, overdue{})
		delete(r.absent, name)
	}
}
