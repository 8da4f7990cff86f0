package actors

import (
	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/messages"
)

type (
	// answer tells the LifecycleManager to finish a call. Sending it through the Journal delays that until after a
	// commit.
	answer struct {
		call     *call
		response proto.Message
	}
	settingsChanged answer
	// forFollower is a request to forget a workflow that a live one is after. Only the follower's Workflow knows
	// whether it has just ended, so that decides whether the request waits or is refused.
	forFollower struct {
		follower int64
		call     *call
	}
)

func (m *lifecycleManager) accept(ctx actor.Context, c *call) {
	if err := m.refusalOf(c); err != nil {
		c.finish(nil, err)
	} else if m.registry == nil {
		m.stash = append(m.stash, c)
	} else {
		m.serve(ctx, c)
	}
}

// acceptSubmits keeps a list of submits together, unless there has been a panic lately. Then each goes by itself, so
// that a further panic can be blamed on the right one.
func (m *lifecycleManager) acceptSubmits(ctx actor.Context, list submits) {
	if m.registry != nil && m.panics.Calm(m.registry.Clock.Now()) {
		ctx.Send(m.registry.admission, list)
		return
	}
	for _, c := range list {
		m.accept(ctx, c)
	}
}

// serve routes a request to the child that answers it.
func (m *lifecycleManager) serve(ctx actor.Context, c *call) {
	reg := m.registry
	if c.isFinished() {
		return
	}
	if live := reg.workflows[c.workflow]; live != nil {
		ctx.Send(live.pid, c)
		return
	}
	switch request := c.request.(type) {
	case query.Waits, *messages.ListWorkersRequest, *messages.GetDemandRequest, *messages.ListLimitsRequest:
		ctx.Send(reg.prorater, c)
	case *messages.DrainRequest:
		if member := reg.members[request.Worker]; member != nil {
			ctx.Send(member.slave, drain{call: c, on: !request.Undo})
		} else {
			c.finish(nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "no worker is named %q", request.Worker))
		}
	case catchUpRequest:
		if member := reg.members[request.worker]; member != nil {
			ctx.Send(member.slave, catchUp{call: c})
		} else {
			ctx.Send(reg.prorater, c)
		}
	case *messages.ForgetRequest:
		ctx.Send(reg.retention, c)
	case *scheduleDefinition, *messages.PauseScheduleRequest, *messages.RemoveScheduleRequest:
		ctx.Send(reg.timetable, c)
	case *submission:
		ctx.Send(reg.admission, submits{c})
	default:
		ctx.Send(reg.admission, c)
	}
}

func (m *lifecycleManager) askFollower(ctx actor.Context, request forFollower) {
	if live := m.registry.workflows[request.follower]; live != nil {
		ctx.Send(live.pid, request.call)
	} else {
		m.serve(ctx, request.call)
	}
}

// applySettings answers the request that changed the settings, and builds the actors anew with them.
func (m *lifecycleManager) applySettings(ctx actor.Context, changed settingsChanged) {
	m.configured = nil
	changed.call.finish(changed.response, nil)
	m.startRebuild(ctx, errSettingsChanged)
}
