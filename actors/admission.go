package actors

import (
	"cmp"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// borrowCatalog asks Admission to send the catalog to Retention.
type borrowCatalog struct{ to *actor.PID }

// admission is Admission. It decides the requests that bring something into the cluster: submits, uploads, settings,
// and the retry of a workflow that has ended. It has the LifecycleManager spawn the workflows that it lets in.
type admission struct {
	deps *dependencies
	// catalog is nil while Retention has it. The messages that come meanwhile wait in stash.
	catalog *catalog
	stash   []any

	dormancy dormancy
}

func (a *admission) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *catalog:
		a.takeBack(ctx, message)
	case *actor.Stopped:
		a.dormancy.alarm.cancel()
	default:
		a.handle(ctx, message)
	}
}

func (a *admission) takeBack(ctx actor.Context, returned *catalog) {
	stash := a.stash
	a.catalog = returned
	a.stash = nil
	for _, message := range stash {
		a.handle(ctx, message)
	}
}

func (a *admission) handle(ctx actor.Context, message any) {
	if a.catalog == nil {
		a.stash = append(a.stash, message)
		return
	}
	defer blamePanicOn(message)
	switch message := message.(type) {
	case submits:
		a.submit(ctx, message)
	case *scheduledRun:
		a.submitRun(ctx, message)
	case submitsCommitted:
		a.acknowledgeSubmits(ctx, message)
	case *call:
		a.serve(ctx, message)
	case pieceCommitted:
		a.acknowledgePiece(message)
	case workflowRetired:
		a.catalog.removeLive(message.status.Id)
		a.catalog.families.Remove(family.ParentOf(message.status), message.status.Id)
		a.deps.outputs.Release(message.status.Id)
		if a.dormancy.pace.Ended(message.status.Id) {
			a.wakeDue(ctx)
		}
	case *actor.Started, alarmRang:
		a.wakeDue(ctx)
	case wakesCommitted:
		a.finishWakes(ctx, message)
	case parentOpened:
		a.catalog.families.Open(family.Parent(message))
	case parentsEnded:
		a.closeParents(ctx, message)
	case borrowCatalog:
		ctx.Send(message.to, a.catalog)
		a.catalog = nil
	}
}

func (a *admission) serve(ctx actor.Context, c *call) {
	if c.isFinished() {
		return
	}
	if a.catalog.isLive(c.workflow) {
		// The LifecycleManager routed this before it had spawned the workflow, which it will have done by now.
		ctx.Send(ctx.Parent(), c)
		return
	}
	err := a.deps.Store.View(func(view View) error { return a.decide(ctx, view, c) })
	if err != nil {
		c.finish(nil, err)
	}
}

func (a *admission) decide(ctx actor.Context, view View, c *call) error {
	if a.serveDormant(ctx, view, c) {
		return nil
	}
	switch request := c.request.(type) {
	case *upload:
		return a.upload(ctx, view, c, request)
	case *messages.Settings:
		return a.changeSettings(ctx, c, request)
	case *messages.CancelRequest:
		status, err := records.StatusOf(view, c.workflow)
		c.finish(&messages.CancelResponse{Status: status}, err)
	case *messages.PauseRequest:
		status, err := records.StatusOf(view, c.workflow)
		c.finish(&messages.PauseResponse{Status: status}, err)
	case *messages.SetRequest:
		_, err := records.StatusOf(view, c.workflow)
		return cmp.Or(err, errTooLateToSet(c.workflow))
	case *identifyCaller:
		return errNotRunning
	case openParent:
		return request.refusal()
	case *messages.CancelJobsRequest:
		status, err := records.StatusOf(view, c.workflow)
		if err == nil {
			err = progress.CheckSelection(view, c.workflow, request.Jobs)
		}
		c.finish(&messages.CancelJobsResponse{Status: status}, err)
	case *messages.RetryRequest, *messages.RetryJobsRequest:
		return contain(func() error { return a.revive(ctx, view, c) })
	}
	return nil
}

// revive brings back a workflow that has ended.
func (a *admission) revive(ctx actor.Context, view View, c *call) error {
	w, err := progress.Load(view, c.workflow)
	if err != nil {
		return err
	}
	if w.Status().EndedAt == nil || len(w.Running()) > 0 {
		return errGivenUp(c.workflow)
	}
	if err := a.checkParent(w.Parent()); err != nil && w.Status().State != messages.State_STATE_SUCCEEDED {
		return err
	}
	if err := checkUpstream(view, w); err != nil {
		return err
	}
	if err := a.claimForRetry(view, c, w); err != nil {
		return err
	}
	reply := retry(view, w, a.deps.Clock.Now(), c)
	switch {
	case reply == nil:
		a.deps.outputs.Release(w.ID())
	case w.Status().EndedAt != nil:
		a.deps.outputs.Release(w.ID())
		reply(w.Status())
	default:
		a.catalog.addLive(w)
		ctx.Send(ctx.Parent(), spawnWorkflows{{call: c, progress: w, reply: reply}})
	}
	return nil
}

// errGivenUp refuses a request about a workflow that is not live and yet has not ended. A rebuild has failed it, and
// that is about to be committed.
func errGivenUp(id int64) error {
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "workflow %d is being given up after an internal error", id)
}

// checkUpstream refuses to revive a workflow that would be skipped again at once.
func checkUpstream(view View, w *progress.Workflow) error {
	if w.Status().State == messages.State_STATE_SUCCEEDED {
		return nil
	}
	for _, id := range w.Upstream() {
		switch status, err := records.StatusOf(view, id); {
		case messages.CodeOf(err) == messages.Refusal_CODE_FORGOTTEN:
			return messages.Refuse(messages.Refusal_CODE_CONFLICT,
				"workflow %d is after workflow %d, which has been forgotten; submit it again without that", w.ID(), id)
		case err != nil:
			return err
		case status.State.Final() && status.State != messages.State_STATE_SUCCEEDED:
			return messages.Refuse(messages.Refusal_CODE_CONFLICT,
				"workflow %d is after workflow %d, which ended as %s; retry that one first", w.ID(), id, status.State.Word())
		}
	}
	return nil
}

func (a *admission) changeSettings(ctx actor.Context, c *call, given *messages.Settings) error {
	cluster := a.catalog.cluster
	merged, err := mergeSettings(cluster.Settings, given)
	if err != nil {
		return err
	}
	if proto.Equal(merged, cluster.Settings) {
		ctx.Send(a.deps.journal, &change{to: ctx.Parent(), then: answer{c, merged}})
		return nil
	}
	cluster.Settings = merged
	changed := &change{to: ctx.Parent(), then: settingsChanged{c, merged}}
	changed.writes.Put(records.Cluster(), cluster)
	a.catalog.markFeatures(&changed.writes, feature.UsedByRequest(merged))
	ctx.Send(a.deps.journal, changed)
	return nil
}
