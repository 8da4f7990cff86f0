package actors

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
)

type (
	// queueUpdate comes from a Workflow that may just have sent the Journal a lazy change. The Prorater must make
	// sure that another change follows, or that one would be left waiting.
	queueUpdate struct {
		placement.Update
		from *actor.PID
	}
	// drainGrants comes from a Workflow that has ended, and the Prorater sends it straight back. When it returns, the
	// Workflow knows that no more grants are on their way to it.
	drainGrants struct {
		workflow int64
		from     *actor.PID
	}
	confirmed  struct{ attempts []uint64 }
	workerGone struct{ name string }
	// addWarnings asks for the warnings of a submit to be added, and the submit to be answered.
	addWarnings struct {
		call     *call
		plan     *plan.Plan
		response *messages.SubmitResponse
	}
	proraterTick struct{}
	runPass      struct{}
)

// prorater is the Prorater, the cluster's only scheduler. It makes a pass, in which it places waiting jobs
// on workers, after each burst of messages and on every tick.
type prorater struct {
	deps      *dependencies
	pool      *placement.Pool
	workflows map[int64]*actor.PID
	// passDue says that a runPass is already in the mailbox. changeDue says that the Journal may hold a lazy
	// change, and needs another change before it commits.
	passDue, changeDue bool
	tick, wake         seam.Timer
	wakeAt             time.Time
}

func (p *prorater) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started, proraterTick:
		p.pool.Tick(p.deps.Clock.Now())
		p.tick.Set(p.deps.Runtime, p.deps.settings.tick, ctx.Self(), proraterTick{})
		p.wantPass(ctx)
	case *actor.Stopped:
		p.tick.Cancel()
		p.wake.Cancel()
	case *queueUpdate:
		p.workflows[message.Workflow], p.changeDue = message.from, true
		p.pool.Apply(message.Update)
		p.wantPass(ctx)
	case drainGrants:
		delete(p.workflows, message.workflow)
		p.pool.Forget(message.workflow)
		ctx.Send(message.from, message)
	case placement.Presence:
		p.pool.SetWorker(message)
		p.wantPass(ctx)
	case workerGone:
		p.pool.RemoveWorker(message.name)
	case confirmed:
		p.pool.Confirm(message.attempts)
		p.wantPass(ctx)
	case runPass:
		p.pass(ctx)
	case *addWarnings:
		p.acknowledge(message)
	case *call:
		p.answer(message)
	}
}

func (p *prorater) wantPass(ctx actor.Context) {
	if !p.passDue {
		p.passDue = true
		ctx.Send(ctx.Self(), runPass{})
	}
}

func (p *prorater) pass(ctx actor.Context) {
	now := p.deps.Clock.Now()
	pass := p.pool.Pass(now)
	for workflow, grants := range groupBy(pass.Grants, func(g *placement.Grant) int64 { return g.Workflow }) {
		ctx.Send(p.workflows[workflow], grantsMade{grants})
	}
	for _, gang := range pass.Evictions {
		ctx.Send(ctx.Parent(), forGang{gangKey{gang.Workflow, gang.Step}, evict{}})
	}
	for _, workflow := range pass.Recalls {
		if pid := p.workflows[workflow]; pid != nil {
			ctx.Send(pid, recallAhead{})
		}
	}
	// A Workflow that gets grants sends the Journal a change. With no grants, an empty change starts the commit
	// instead.
	if p.changeDue && len(pass.Grants) == 0 {
		ctx.Send(p.deps.journal, &change{})
	}
	p.passDue = false
	p.changeDue = false
	if p.pool.NeedsPass() {
		p.wantPass(ctx)
	}
	if !pass.Wake.IsZero() && !pass.Wake.Equal(p.wakeAt) {
		p.wakeAt = pass.Wake
		p.wake.Set(p.deps.Runtime, pass.Wake.Sub(now), ctx.Self(), runPass{})
	}
}

// acknowledge answers a submit even if its warnings cannot be worked out, because the submit is already committed.
func (p *prorater) acknowledge(submit *addWarnings) {
	err := contain(func() error {
		p.warn(submit)
		return nil
	})
	if err != nil {
		p.deps.Logger.Error("a submit is answered without its warnings", "workflow", submit.response.Id, "error", err)
	}
	submit.call.finish(submit.response, nil)
}

func (p *prorater) warn(submit *addWarnings) {
	const most = 10
	reasons := map[string]string{}
	for _, step := range submit.plan.Steps {
		reason, known := reasons[step.Class]
		if !known {
			reason = p.pool.Impossible(step)
			reasons[step.Class] = reason
		}
		if reason != "" && (step.Jobs > 0 || step.From != nil) && len(submit.response.Warnings) < most {
			submit.response.Warnings = append(submit.response.Warnings, fmt.Sprintf("step %q %s", step.Name, reason))
		}
	}
}

func (p *prorater) explain(workflow int64, step *plan.Step) (reason string, impossible bool) {
	if p.deps.trial.HoldsBack(workflow) {
		return "is held back for a moment, while the leader looks for the cause of a panic", false
	}
	return p.pool.Explain(workflow, step)
}

func (p *prorater) answer(c *call) {
	switch request := c.request.(type) {
	case query.Waits:
		for i, step := range request.Ready {
			wait := request.Response.Waits[i]
			wait.Reason, wait.Impossible = p.explain(request.Workflow, step)
		}
		c.finish(request.Response, nil)
	case *messages.WorkerInfo:
		c.finish(request, nil)
	case *messages.ListWorkersRequest:
		size := query.PageSize(request.PageSize, 1000)
		response := &messages.ListWorkersResponse{Workers: p.pool.Workers(request.PageToken, size+1)}
		if len(response.Workers) > size {
			response.Workers, response.NextPageToken = response.Workers[:size], response.Workers[size].Info.Name
		}
		c.finish(response, nil)
	}
}
