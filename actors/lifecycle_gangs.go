package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/progress"
)

func (m *lifecycleManager) spawnGang(ctx actor.Context, workflow int64, formed progress.Gang) {
	reg, key := m.registry, gangKey{workflow, formed.Step.Number}
	live := reg.workflows[workflow]
	if earlier := live.gangs[key.step]; earlier != nil {
		ctx.Poison(earlier)
	}
	if live.gangs == nil {
		live.gangs = map[int]*actor.PID{}
	}
	live.gangs[key.step] = reg.spawn(ctx, child{kind: "gang", workflow: workflow}, &gangActor{deps: reg.dependencies, key: key, workflow: live.pid, formed: formed})
}

func (m *lifecycleManager) dropGang(ctx actor.Context, ended gangEnded) {
	if live := m.registry.workflows[ended.gang.workflow]; live != nil && live.gangs[ended.gang.step] == ended.pid {
		delete(live.gangs, ended.gang.step)
		ctx.Poison(ended.pid)
	}
}

func (m *lifecycleManager) sendGang(ctx actor.Context, key gangKey, message any) {
	if live := m.registry.workflows[key.workflow]; live != nil && live.gangs[key.step] != nil {
		ctx.Send(live.gangs[key.step], message)
	}
}

func (m *lifecycleManager) takeMail(ctx actor.Context, from mailFrom) {
	if live := m.registry.workflows[from.mail.Workflow]; live != nil {
		if step := live.plan.Step(from.mail.Step); step != nil {
			m.sendGang(ctx, gangKey{from.mail.Workflow, step.Number}, from)
		}
	}
}

func (m *lifecycleManager) routeMail(ctx actor.Context, mail mailTo) {
	if member := m.registry.members[mail.worker]; member != nil {
		ctx.Send(member.slave, mail)
	}
}
