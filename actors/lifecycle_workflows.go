package actors

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/blame"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// liveWorkflow is a workflow that has actors.
type liveWorkflow struct {
	pid *actor.PID
	// observer is nil unless the workflow has a detector or has been cancelled.
	observer *actor.PID
	plan     *plan.Plan
	// gangs holds the Gangs by step.
	gangs map[int]*actor.PID
	// downstream holds the workflows that are after this one.
	downstream []*actor.PID
	hosts      programHosts
}

// spawnWorkflows asks the LifecycleManager to spawn the workflows that Admission has let in, in this order.
type spawnWorkflows []workflowSpawn

type workflowSpawn struct {
	progress *progress.Workflow
	// call is the submit or the retry that led to this, or nil in a build and for a workflow that was dormant.
	call *call
	// first is set for a submit.
	first *firstChange
	// reply is set for a retry, and answers it once it is committed.
	reply func(*messages.WorkflowStatus)
}

func (s workflowSpawn) status() *messages.WorkflowStatus {
	if s.first != nil {
		return s.first.status
	}
	return s.progress.Status()
}

func (m *lifecycleManager) spawnWorkflows(ctx actor.Context, spawns spawnWorkflows) {
	m.registry.mustRead(func(view View) error {
		for _, spawn := range spawns {
			m.spawnWorkflow(ctx, view, spawn)
		}
		return nil
	})
}

// spawnWorkflow spawns the actors of a workflow and hands it over to them. Each workflow that it is after is either in
// the registry or has ended according to view.
func (m *lifecycleManager) spawnWorkflow(ctx actor.Context, view View, spawn workflowSpawn) {
	if spawn.call != nil {
		defer blamePanicOn(spawn.call)
	}
	reg, w := m.registry, spawn.progress
	id, status, after := w.ID(), spawn.status(), w.Upstream()
	w.Layout = reg.layout
	w.ClaimOutputs = reg.outputs.AddLate
	reg.tally.Adopt(status.Counts)
	spawned := &workflow{deps: reg.dependencies, progress: w, first: spawn.first, upstream: len(after), counted: status.Counts}
	if spawn.reply != nil {
		spawned.next.replies = append(spawned.next.replies, spawn.reply)
	}
	live := &liveWorkflow{plan: w.Plan(), hosts: programHosts{unknown: spawn.first == nil}}
	live.pid = reg.spawnWith(ctx, reg.workflowSpawner, child{kind: "workflow", workflow: id}, spawned)
	reg.workflows[id] = live
	if live.plan.Spec.CancelWhen != nil {
		m.spawnObserver(ctx, id, cmp.Or(status.RetriedAt, status.SubmittedAt).AsTime())
	}
	for _, upstream := range after {
		if other := reg.workflows[upstream]; other != nil {
			other.downstream = append(other.downstream, live.pid)
			continue
		}
		ended, err := records.StatusOf(view, upstream)
		if err != nil {
			ended = &messages.WorkflowStatus{Id: upstream, State: messages.State_STATE_FAILED, Reason: err.Error()}
		}
		ctx.Send(live.pid, upstreamEnded{ended})
	}
}

// spawnObserver gives a workflow its CancellationObserver, and subscribes the Workflow. A deadline runs from since.
func (m *lifecycleManager) spawnObserver(ctx actor.Context, id int64, since time.Time) {
	reg := m.registry
	live := reg.workflows[id]
	live.observer = reg.spawn(ctx, child{kind: "observer", workflow: id}, &cancellationObserver{
		Runtime: reg.Runtime, workflow: id, detector: live.plan.Spec.CancelWhen, local: m.detectors, since: anchored(since, reg.Clock.Now()),
	})
	ctx.Send(live.observer, subscribe{live.pid})
}

func (m *lifecycleManager) routeCancellation(ctx actor.Context, message publish) {
	id := message.cancelled.Workflow
	live := m.registry.workflows[id]
	if live.observer == nil {
		m.spawnObserver(ctx, id, m.registry.Clock.Now())
	}
	ctx.Send(live.observer, message)
	m.endPrograms(ctx, id, live)
}

// routeCheck takes a Go detector that this node lacks to a worker that has it.
func (m *lifecycleManager) routeCheck(ctx actor.Context, check *wire.Check) {
	if slave := m.slaveWithDetector(check.Function); slave != nil {
		ctx.Send(slave, runCheck{check: check})
	}
}

func (m *lifecycleManager) routeVerdict(ctx actor.Context, verdict *wire.Verdict) {
	if live := m.registry.workflows[verdict.Workflow]; live != nil && live.observer != nil {
		ctx.Send(live.observer, verdict)
	}
}

func (m *lifecycleManager) retire(ctx actor.Context, retired workflowRetired) {
	reg, status := m.registry, retired.status
	live := reg.workflows[status.Id]
	delete(reg.workflows, status.Id)
	m.panics.Pardon(blame.Culprit{Workflow: status.Id})
	reg.tally.Retire(status.State)
	if live.plan.Spec.Stage {
		m.leader.staged.Release(status.Id)
	}
	m.endPrograms(ctx, status.Id, live)
	ctx.Send(reg.admission, retired)
	ctx.Poison(live.pid)
	if live.observer != nil {
		ctx.Poison(live.observer)
	}
	if len(live.gangs) > 0 {
		for _, step := range slices.Sorted(maps.Keys(live.gangs)) {
			ctx.Poison(live.gangs[step])
		}
	}
	for _, pid := range live.downstream {
		ctx.Send(pid, upstreamEnded{status})
	}
}
