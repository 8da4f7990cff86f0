package actors

import (
	"cmp"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type orderKind int

const (
	orderLaunch orderKind = iota
	// orderAdopt is for an attempt that was launched before this build.
	orderAdopt
	orderAcknowledge
	orderAbort
	orderRecall
	orderSaved
)

type order struct {
	kind    orderKind
	attempt *progress.Attempt
	// Each of these is set only for some kinds: job for a launch or an adoption, sequence for a saved checkpoint, and
	// abort for an abort.
	job      *actor.PID
	sequence uint64
	abort    *wire.Abort
}

// orders lists what the workers must be told as a result of one commit of a workflow.
type orders struct {
	internal
	workflow int64
	list     []order
	gangs    []progress.Gang
	// pid is the Workflow's PID. The LifecycleManager fills it in.
	pid *actor.PID
}

func (o *orders) abort(outcome messages.Outcome, reason string, attempts []*progress.Attempt) {
	for _, attempt := range attempts {
		o.list = append(o.list, order{kind: orderAbort, attempt: attempt, abort: &wire.Abort{Attempt: attempt.ID, Outcome: outcome, Reason: reason}})
	}
}

// abortPicked stops those of the attempts whose jobs have been cancelled by name.
func (o *orders) abortPicked(w *progress.Workflow, attempts []*progress.Attempt) {
	for i, attempt := range attempts {
		if reason, picked := w.WhyStopping(attempt); picked {
			o.abort(messages.Outcome_OUTCOME_CANCELLED, reason, attempts[i:i+1])
		}
	}
}

func (o *orders) add(kind orderKind, attempts ...*progress.Attempt) {
	o.list = slices.Grow(o.list, len(attempts))
	for _, attempt := range attempts {
		o.list = append(o.list, order{kind: kind, attempt: attempt})
	}
}

// forward spawns the Gangs and Jobs that orders call for, and hands each Slave its share.
func (m *lifecycleManager) forward(ctx actor.Context, all *orders) {
	reg, live := m.registry, m.registry.workflows[all.workflow]
	for _, formed := range all.gangs {
		m.spawnGang(ctx, all.workflow, formed)
	}
	for i, o := range all.list {
		switch o.kind {
		case orderLaunch, orderAdopt:
			all.list[i].job = reg.spawnJob(ctx, o.attempt, cmp.Or(live.gangs[o.attempt.Step.Number], live.pid))
			if hasOwnPrograms(o.attempt.Step) {
				live.hosts.add(o.attempt.Worker)
			}
		case orderAcknowledge:
			reg.jobs.Delete(o.attempt.ID)
		}
		reg.idsRunLow = reg.idsRunLow || o.kind == orderLaunch && o.attempt.ID&halfOfAttempts != 0
	}
	for name, list := range groupBy(all.list, func(o *order) string { return o.attempt.Worker }) {
		if member := reg.members[name]; member != nil {
			ctx.Send(member.slave, &orders{workflow: all.workflow, list: list, pid: live.pid})
			continue
		}
		for _, o := range list {
			if o.job != nil {
				ctx.Send(o.job, frames.Unstarted(o.attempt.ID))
			}
		}
	}
}
