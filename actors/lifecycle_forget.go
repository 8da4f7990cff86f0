package actors

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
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

// housekeeping is the LifecycleManager's state for removing old workflows and workers. The work that remains can all be
// found in the store, so the next leader carries on with it.
type housekeeping struct {
	sweeper records.Sweeper
	// sweeping says that a sweep has been sent to the Journal and is not committed yet.
	sweeping bool
	// forgetting says that the store still shows something whose removal is in the Journal. Requests
	// that would be decided from the store are held meanwhile.
	forgetting bool
	held       []*call
	pause      seam.Timer
	// absent holds the workers that are offline, and until when each is remembered.
	absent map[string]time.Time
}

type (
	sweepDue struct{}
	// removed reports that a removal is committed. It comes from a sweep if call is nil, and otherwise from that
	// request to forget a workflow.
	removed struct {
		call      *call
		workflows int64
		// holding says that requests are being held until this commit.
		holding bool
	}
)

// hold reports whether a request must wait for a removal to be committed. If so, it queues the request.
func (h *housekeeping) hold(c *call) bool {
	if h.forgetting {
		h.held = append(h.held, c)
	}
	return h.forgetting
}

// forget handles a request to forget a workflow that has no actors. A live Workflow answers such a request itself.
func (m *lifecycleManager) forget(ctx actor.Context, view View, call *call) error {
	reg := m.registry
	status, err := records.StatusOf(view, call.workflow)
	switch {
	case messages.CodeOf(err) == messages.Refusal_CODE_FORGOTTEN:
		call.finish(&messages.ForgetResponse{}, nil)
		return nil
	case err != nil:
		return err
	case status.EndedAt == nil:
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "workflow %d is being given up after an internal error", status.Id)
	}
	if follower := reg.workflows[reg.followers()[status.Id]]; follower != nil {
		// A live workflow is after this one. Only its actor knows whether it has just ended, so it decides.
		ctx.Send(follower.pid, call)
		return nil
	}
	var writes records.Writes
	writes.Forget(view, status)
	reg.keeper.forgetting = true
	m.answerAfter(ctx, writes, removed{call: call, workflows: 1, holding: true})
	return nil
}

// refuseForget refuses a request to forget either the live workflow itself or a workflow that it is after.
func refuseForget(c *call, live int64) {
	if c.workflow == live {
		c.finish(nil, messages.Refuse(messages.Refusal_CODE_CONFLICT, "workflow %d has not ended; cancel it, and wait for its jobs to stop", live))
	} else {
		c.finish(nil, messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"workflow %d is after workflow %d and has not ended; wait for it or cancel it first", live, c.workflow))
	}
}

// followers maps each workflow that a live workflow is after to the highest id among those that are after it.
func (reg *registry) followers() map[int64]int64 {
	followers := map[int64]int64{}
	for id, live := range reg.workflows {
		for _, upstream := range live.plan.Spec.After {
			followers[upstream] = max(followers[upstream], id)
		}
	}
	return followers
}

func (m *lifecycleManager) observeWallClock() {
	m.wall.observe(m.registry.Clock.Now(), max(m.registry.settings.keep, uploadLife, lostLife))
}

// sweep removes expired workers, workflows and uploads. It runs on every pulse, and again after each sweep that found
// something.
func (m *lifecycleManager) sweep(ctx actor.Context) {
	reg := m.registry
	h := &reg.keeper
	reg.expireWorkers(ctx)
	m.observeWallClock()
	if h.sweeping || h.forgetting {
		return
	}
	var writes records.Writes
	var done removed
	reg.mustRead(func(view View) error {
		done.workflows = reg.expireWorkflows(view, m.wall.ago(reg.settings.keep), &writes)
		reg.expireUploads(view, m.wall.ago(uploadLife), &writes)
		if reg.settings.keep > 0 && forgetLost(reg.cluster, m.wall.ago(max(reg.settings.keep, lostLife))) {
			writes.Put(records.Cluster(), reg.cluster)
		}
		done.holding = len(writes) > 0
		writes = append(writes, h.sweeper.Step(view, sweepKeys)...)
		return nil
	})
	if len(writes) > 0 {
		h.sweeping, h.forgetting = true, done.holding
		m.answerAfter(ctx, writes, done)
	}
}

func (m *lifecycleManager) finishRemoval(ctx actor.Context, done removed) {
	reg := m.registry
	h := &reg.keeper
	reg.tally.forgot(done.workflows)
	if done.call == nil {
		h.sweeping = false
	} else {
		done.call.finish(&messages.ForgetResponse{}, nil)
	}
	h.pause.Set(reg.Runtime, sweepPause, ctx.Self(), sweepDue{})
	if done.holding {
		held := h.held
		h.forgetting, h.held = false, nil
		for _, call := range held {
			m.serve(ctx, call)
		}
	}
}

func (reg *registry) expireWorkflows(view View, endedBefore time.Time, writes *records.Writes) (expired int64) {
	if reg.settings.keep == 0 {
		return 0
	}
	var followers map[int64]int64
	view.Scan(records.AllEnded(), records.Ended(endedBefore, 0), func(key, _ []byte) bool {
		if followers == nil {
			followers = reg.followers()
		}
		// A workflow that is being retried has actors before the store shows that it runs again, so check the registry
		// too.
		id := records.LastID(key)
		if reg.workflows[id] != nil || followers[id] != 0 {
			return true
		}
		if status, err := records.StatusOf(view, id); err != nil {
			reg.Logger.Error("a workflow that has expired cannot be read, and stays", "workflow", id, "error", err)
			writes.Delete(slices.Clone(key))
		} else if status.EndedAt == nil || !slices.Equal(records.Ended(status.EndedAt.AsTime(), id), key) {
			writes.Delete(slices.Clone(key))
		} else {
			writes.Forget(view, status)
			expired++
		}
		return expired < sweepWorkflows
	})
	return expired
}

func (reg *registry) expireWorkers(ctx actor.Context) {
	var names []string
	now := reg.Clock.Now()
	for name, until := range reg.keeper.absent {
		if !now.Before(until) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		delete(reg.keeper.absent, name)
		ctx.Send(reg.members[name].slave, overdue{})
	}
}

func (reg *registry) expireUploads(view View, touchedBefore time.Time, writes *records.Writes) {
	for _, id := range records.UploadsOf(view, records.Nobody) {
		// A damaged record has no time, so it counts as expired and is discarded too.
		record, _ := records.Get[wire.UploadRecord](view, records.Upload(id))
		if len(*writes) < sweepKeys && record.GetTouchedAt().AsTime().Before(touchedBefore) && !reg.claims(id) {
			writes.DiscardUpload(records.Nobody, id)
		}
	}
}

// claims reports whether a live workflow has the upload, though the store may not show that yet.
func (reg *registry) claims(upload string) bool {
	for _, live := range reg.workflows {
		for _, step := range live.plan.Steps {
			if slices.ContainsFunc(step.Uploads(), func(table plan.Upload) bool { return table.ID == upload }) {
				return true
			}
		}
	}
	return false
}
