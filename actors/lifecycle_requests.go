package actors

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type (
	// answer tells the LifecycleManager to finish a call. Sending it through the Journal delays that until after a
	// commit.
	answer struct {
		call     *call
		response proto.Message
	}
	settingsChanged answer
	checkKey        struct {
		workflow int64
		function string
	}
	// detected is the verdict of a detector that ran on this node.
	detected struct {
		key     checkKey
		verdict *wire.Verdict
	}
)

func (m *lifecycleManager) serve(ctx actor.Context, c *call) {
	if c.isFinished() {
		return
	}
	if live := m.registry.workflows[c.workflow]; live != nil {
		ctx.Send(live.pid, c)
		return
	}
	switch request := c.request.(type) {
	case query.Waits, *messages.ListWorkersRequest:
		ctx.Send(m.registry.prorater, c)
	case *messages.DrainRequest:
		if member := m.registry.members[request.Worker]; member != nil {
			ctx.Send(member.slave, drain{call: c, on: !request.Undo})
		} else {
			c.finish(nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "no worker is named %q", request.Worker))
		}
	case *messages.WorkerInfo:
		if member := m.registry.members[request.Name]; member != nil {
			ctx.Send(member.slave, catchUp{call: c})
		} else {
			ctx.Send(m.registry.prorater, c)
		}
	default:
		if m.registry.keeper.hold(c) {
			return
		}
		if err := m.registry.Store.View(func(view View) error { return m.serveFromStore(ctx, view, c) }); err != nil {
			c.finish(nil, err)
		}
	}
}

func (m *lifecycleManager) serveFromStore(ctx actor.Context, view View, c *call) error {
	switch request := c.request.(type) {
	case *submission:
		return m.submit(ctx, view, c, request)
	case *upload:
		return m.upload(ctx, view, c, request)
	case *messages.Settings:
		return m.changeSettings(ctx, c, request)
	case *messages.CancelRequest:
		status, err := records.StatusOf(view, c.workflow)
		c.finish(&messages.CancelResponse{Status: status}, err)
	case *messages.ForgetRequest:
		return m.forget(ctx, view, c)
	case *messages.RetryRequest:
		return contain(func() error { return m.revive(ctx, view, c, request) })
	}
	return nil
}

func (m *lifecycleManager) answerAfter(ctx actor.Context, writes records.Writes, then any) {
	ctx.Send(m.registry.journal, &change{writes: writes, to: ctx.Self(), then: then})
}

// revive brings back a workflow that has ended.
func (m *lifecycleManager) revive(ctx actor.Context, view View, c *call, request *messages.RetryRequest) error {
	w, err := progress.Load(view, c.workflow)
	if err != nil {
		return err
	}
	if w.Status().EndedAt == nil || len(w.Running()) > 0 {
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "workflow %d is being given up after an internal error", c.workflow)
	}
	if err := checkUpstream(view, w); err != nil {
		return err
	}
	switch reply := retry(w, m.registry.Clock.Now(), c, request); {
	case reply == nil:
	case w.Status().EndedAt != nil:
		reply(w.Status())
	default:
		m.spawnWorkflow(ctx, view, w, reply)
	}
	return nil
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

func (m *lifecycleManager) changeSettings(ctx actor.Context, c *call, given *messages.Settings) error {
	cluster := m.registry.cluster
	merged, err := mergeSettings(cluster.Settings, given)
	if err != nil {
		return err
	}
	if proto.Equal(merged, cluster.Settings) {
		m.answerAfter(ctx, nil, answer{c, merged})
		return nil
	}
	var writes records.Writes
	cluster.Settings, m.settings = merged, nil
	writes.Put(records.Cluster(), cluster)
	m.answerAfter(ctx, writes, settingsChanged{c, merged})
	return nil
}

// check runs a detector on this node, unless its previous run has not ended. A Go detector that this node lacks is sent
// to a worker that has it.
func (m *lifecycleManager) check(ctx actor.Context, check *wire.Check) {
	reg, key := m.registry, checkKey{check.Workflow, check.Function}
	if check.Function != "" && !slices.Contains(reg.Detectors, check.Function) {
		if slave := m.slaveWithDetector(check.Function); slave != nil {
			ctx.Send(slave, runCheck{check: check})
		}
	} else if !m.checking[key] {
		m.checking[key] = true
		root, self := ctx.ActorSystem().Root, ctx.Self()
		reg.Executor.Check(check, func(verdict *wire.Verdict) {
			verdict.Workflow = check.Workflow
			root.Send(self, detected{key, verdict})
		})
	}
}
